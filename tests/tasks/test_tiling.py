import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from texseg.storage.readers import ImageInfo
from texseg.storage.store.schema import planes_a_chunk
from texseg.tasks.tiling import Grid

sizes = st.integers(1, 300)


@given(sizes, sizes, st.integers(1, 40), st.integers(16, 2000))
def test_the_parts_cover_every_pixel_once_in_whole_chunks(height, width, planes, side):
    grid = Grid.over(ImageInfo(height, width, ("1",), "uint8", {"z": tuple(range(planes))}), side)
    covered = np.zeros((planes, height, width), int)
    for tile in (tile for index in grid.parts for tile in grid.part(index)):
        covered[tile.region()] += 1
        assert tile.rows.start % grid.chunk == tile.columns.start % grid.chunk == 0
        assert tile.planes[0].start % planes_a_chunk((planes,), (height, width))[0] == 0
    assert (covered == 1).all()


@given(sizes, st.integers(16, 99), st.sampled_from([0, 32, 96]), st.sampled_from([1, 16, 32]))
def test_a_window_is_aligned_and_reaches_a_halo_or_the_edge(size, side, halo, alignment):
    for tile in (block.tiles()[0] for block in Grid((), (size, 1), side).blocks()):
        outer, (inner, _) = tile.with_halo(halo, alignment, (size, 1))
        assert outer.rows.start % alignment == 0
        assert range(size)[outer.rows][inner] == range(size)[tile.rows]
        assert outer.rows.start <= max(tile.rows.start - halo, 0)
        assert size >= outer.rows.stop >= min(tile.rows.stop + halo, size)
