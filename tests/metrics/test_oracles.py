import numpy as np
import pytest
from scipy.io import loadmat

from texseg.metrics import evaluate
from texseg.metrics.boundaries import edge_pixels
from texseg.storage.annotations.maps import read_map
from texseg.storage.readers.finding import locate


def read(path):
    return read_map(locate(path))


def test_published_outex_maps_get_their_published_scores(data):
    scores = [
        evaluate(
            read(path)[0],
            read(data / "suites/outex/truth" / path.name),
            ignore=0,
            regions=False,
            boundaries=False,
        )
        for path in (data / "oracles/outex-pca-ms").iterdir()
    ]
    assert np.mean([one["CO"] for one in scores]) == pytest.approx(89.337, abs=1e-3)
    assert np.mean([one["CS"] for one in scores]) == pytest.approx(80.5)


@pytest.mark.parametrize("row", [0, 3])
def test_scores_agree_with_the_bsds_benchmark(data, row):
    folder = data / "oracles/bsds"
    scores, weights = [], []
    for path in (folder / "segs").iterdir():
        labels, truth = loadmat(path)["segs"][0, row], read(folder / "groundTruth" / path.name)
        scores.append(evaluate(labels, truth))
        found, *true = (len(edge_pixels(one, labels >= 0)) for one in [labels, *truth.data])
        weights.append({"covering": len(truth), "precision": found, "recall": sum(true)})

    def pooled(name):
        return np.average([s[name] for s in scores], weights=[w.get(name, 1) for w in weights])

    def expected(name):
        return np.loadtxt(folder / name)[row, 1:]

    regions = [
        *expected("expected-region/eval_RI_VOI_thr.txt"),
        *expected("expected-region/eval_cover_th.txt"),
    ]
    assert [pooled("PRI"), pooled("VI"), pooled("covering")] == pytest.approx(regions, abs=1e-5)
    recall, precision = pooled("recall"), pooled("precision")
    found = [recall, precision, 2 * recall * precision / (recall + precision)]
    assert found == pytest.approx(expected("expected-boundary/eval_bdry_thr.txt"), abs=0.005)
