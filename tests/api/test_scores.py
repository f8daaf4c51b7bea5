import numpy as np

import texseg


def test_zero_is_no_answer_in_a_result_but_a_class_in_a_plain_array(stripes, save, tmp_path):
    image, truth = stripes()
    result = texseg.segment(image, method="hmt", classes=1, mask=truth == 1)
    path = save(tmp_path / "truth.png", truth)
    assert texseg.evaluate(result, path)["CO"] == texseg.evaluate(result.labels, truth)["CO"] == 50
    assert texseg.evaluate(np.array(result.labels), truth)["CO"] == 100
    assert texseg.evaluate(result, path, ignore=2)["CO"] == 100
