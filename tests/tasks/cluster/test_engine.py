from functools import partial

import pytest

from texseg.errors import TexsegError
from texseg.tasks.cluster.engine import WORKER_DIED, Engine, WorkerDied
from texseg.tasks.scripts import Call


class Rehearsal:
    """A cluster whose one worker dies whenever a deadly call is among its tasks."""

    slots = 3

    def __init__(self):
        self.flight, self.most, self.sizes = {}, 0, []

    def submit(self, stage, batch, notify):
        self.flight[batch] = batch()
        self.most = max(self.most, len(self.flight))
        self.sizes.append(len(self.flight[batch][0]))
        notify(batch)
        return batch

    def result(self, handle):
        deadly = any("deadly" in outcomes for outcomes, _ in self.flight.values())
        outcomes, _ = self.flight.pop(handle)
        if deadly:
            raise WorkerDied
        return outcomes, 1e-3


def test_scripts_are_started_only_as_there_is_room():
    cluster, active, most_active = Rehearsal(), set(), []

    def script(number):
        active.add(number)
        most_active.append(len(active))
        assert (yield (Call("a", partial(int, k)) for k in range(5))) == [0, 1, 2, 3, 4]
        yield []
        active.remove(number)

    engine = Engine(cluster)
    engine.add(map(script, range(200)))
    engine.run()
    assert len(most_active) == 200 and not active
    assert cluster.most == 3 and max(most_active) <= 4


def test_light_calls_share_tasks_and_heavy_ones_do_not():
    cluster = Rehearsal()
    calls = [Call("a", partial(int, k), 10) for k in range(1000)]
    assert Engine(cluster).map(calls) == list(range(1000)) and len(cluster.sizes) < 30
    cluster = Rehearsal()
    Engine(cluster).map(Call("a", int, 10**9) for _ in range(20))
    assert cluster.sizes == [1] * 20


def test_only_the_call_that_kills_its_worker_fails():
    values = ["deadly" if k == 40 else str(k) for k in range(100)]
    outcomes = Engine(Rehearsal()).map(Call("a", partial(str, value), 1) for value in values)
    assert outcomes.pop(40) == WORKER_DIED
    assert outcomes == values[:40] + values[41:]


def test_an_unforeseen_error_names_its_kind():
    with pytest.raises(TexsegError, match="ZeroDivisionError"):
        Engine(Rehearsal()).call("a", partial(divmod, 1, 0))
