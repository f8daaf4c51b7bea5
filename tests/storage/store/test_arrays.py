import json

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from texseg.errors import TexsegError
from texseg.storage.store.arrays import ChunkedArray, to_json
from texseg.storage.store.bucket import Bucket


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(1, 40)),
    chunk=st.integers(7, 50),
    dtype=st.sampled_from(["bool", "uint8", "int16", "uint64", "float32", "float64"]),
)
def test_zarr_reads_what_is_written(tmp_path_factory, shape, chunk, dtype):
    folder = tmp_path_factory.mktemp("array")
    values = np.random.default_rng(0).integers(0, 99, shape).astype(dtype)
    array = ChunkedArray(Bucket.at(folder), "a", ("b", "y", "x"), shape, (2, chunk, chunk), dtype)
    array.create()
    array.write((), values)
    assert np.array_equal(zarr.open_array(folder / "a", mode="r")[:], values)
    window = tuple(slice(size // 3, size) for size in shape)
    assert np.array_equal(ChunkedArray.open(array.bucket, "a").read(window), values[window])


def test_a_damaged_chunk_is_named(tmp_path):
    array = ChunkedArray(Bucket.at(tmp_path), "a", ("x",), (99,), (99,), "uint8")
    array.write((), np.arange(99))
    chunk = tmp_path / "a" / "c.0"
    chunk.write_bytes(chunk.read_bytes()[:-9])
    with pytest.raises(TexsegError, match=r"a/c\.0 is damaged"):
        array.read(())


def test_attributes_are_strict_json():
    text = to_json({"curve": np.array([1, np.nan, np.inf]), "name": "NaN"})
    assert json.loads(text, parse_constant=float.fromhex) == {
        "curve": [1, None, None],
        "name": "NaN",
    }
