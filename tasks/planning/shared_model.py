"""Which shared model a run labels with: the store's, the one it was given, or a new one."""

from contextlib import suppress
from dataclasses import dataclass, replace

from texseg.errors import TexsegError
from texseg.legend import ClassEntry, Legend
from texseg.limits import MAX_CLASSES
from texseg.settings import MethodSettings, RunSettings, values_of
from texseg.storage.model import Model
from texseg.storage.store.bucket import Bucket, Damaged
from texseg.storage.store.journal import Header, State
from texseg.storage.store.saved import load_model
from texseg.storage.store.verify import read_result
from texseg.tasks.job import digest
from texseg.tasks.planning.inheritance import FITTING, remembered

EDITED = "marks that have since been edited"


@dataclass(frozen=True)
class SharedModel:
    """A run's shared model.

    Attributes:
        model: The one to label with or, if the run `must_fit`, the one to succeed.
        is_stored: Whether the store has a sound copy of it.
        given: The id of the model that `--model` gave, in this run or an earlier one.
        renames: The store's model, if `model` is that with other names or colours.
        conflicts: What taking it would replace, in words.
        marks: The version of the examples that it is to be taught by.
        note: What the user should know of the choice.
    """

    model: Model | None = None
    is_stored: bool = False
    must_fit: bool = False
    given: str | None = None
    renames: Model | None = None
    conflicts: tuple[str, ...] = ()
    marks: str = ""
    note: str | None = None


def choose_model(
    bucket: Bucket, header: Header, settings: RunSettings, given: Model | None
) -> SharedModel:
    if not settings.shared:
        return SharedModel()
    stored = None
    try:
        stored = load_model(bucket, header.model, None) if header.model else None
    except Damaged:
        if not (given or settings.refit):
            raise
    if given:
        return _from_given(header, stored, given, settings.overwrite)
    if not stored and header.given_model and not settings.refit:
        raise TexsegError(
            f"{bucket.uri} has lost the model that it was given; pass it again with --model, "
            "or learn a new one with --refit"
        )
    if stored and not (header.fitted_on or settings.refit):  # it was given, so it is kept
        stored = stored.normalising(settings.normalise)
    must_fit = not stored or settings.refit or _is_stale(stored, header, settings)
    is_stored = bool(stored and stored.id == header.model)
    chosen = SharedModel(stored, is_stored, must_fit, header.given_model)
    return _with_marks(chosen, header, settings) if settings.examples else chosen


def _with_marks(chosen: SharedModel, header: Header, settings: RunSettings) -> SharedModel:
    """Edited marks call for a new model, as other settings do."""
    from texseg.tasks.legend.versions import marks_version

    earlier = (header.fitted_on or "").partition("+")[2]
    try:
        now = marks_version(settings, earlier)
    except TexsegError as error:
        if chosen.must_fit:
            raise
        return replace(chosen, note=f"the model stays as it was taught, since {error}")
    if chosen.must_fit or now == earlier:
        return replace(chosen, marks=now)
    if not earlier:  # format 1 kept no version
        return replace(chosen, marks=now, must_fit=settings.overwrite)
    return replace(
        chosen, marks=now, must_fit=True, conflicts=(f"{EDITED} in {settings.examples}",)
    )


def with_lost_legend(bucket: Bucket, state: State, model: Model) -> Model:
    """A newly fitted model with the legend of the store's results, if that makes it theirs."""
    record = next((each for each in state.records.values() if each.model and not each.damage), None)
    if record and record.model != model.id:
        with suppress(Damaged):
            attrs, _ = read_result(bucket, str(record.group))
            entries = {
                c["number"]: ClassEntry(c["number"], c["name"], c["colour"])
                for c in attrs["classes"]
            }
            classes = [entries[number] for number in attrs["numbers"]]
            for issued in range(max(entries), MAX_CLASSES + 1):  # results do not keep it
                candidate = replace(model, legend=Legend.of(classes, issued))
                if candidate.id == record.model:
                    return candidate
    return model


def _from_given(header: Header, stored: Model | None, given: Model, overwrite: bool) -> SharedModel:
    """Classes may have been edited since the last run, in the store or in the model's file."""
    chosen = SharedModel(given, given=given.id)
    if header.model in (None, given.id):
        return replace(chosen, is_stored=bool(stored))
    if stored and header.given_model == given.id and not overwrite:
        return replace(chosen, model=stored, is_stored=True)
    if stored and (overwrite or header.given_model == stored.id) and _labels_alike(stored, given):
        return replace(chosen, renames=stored)
    return replace(chosen, conflicts=(f"the model {header.model}, not {given.id}",))


def _labels_alike(first: Model, second: Model) -> bool:
    same_numbers = first.legend.numbers == second.legend.numbers
    return same_numbers and replace(second, legend=first.legend).id == first.id


def _is_stale(model: Model, header: Header, settings: RunSettings) -> bool:
    """Whether the settings that the store's model was learnt under have changed."""
    if header.fitted_on:
        return header.fitted_on.partition("+")[0] != digest(remembered(settings, FITTING))
    same_method = values_of(MethodSettings, model.settings) == values_of(MethodSettings, settings)
    return not same_method or bool(settings.examples)
