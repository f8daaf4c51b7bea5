"""Hide invalid pixels from filters, so that the edge of the data does not look like texture."""

import numpy as np

from texseg.arrays import Floats, Mask
from texseg.compiled import kernel


def mirror_fill(planes: Floats, valid: Mask, depth: int, fallback: Floats) -> None:
    """Overwrite the invalid pixels of `planes (band, y, x)` with mirrored valid ones.

    The mirror reaches `depth` pixels into a gap, along rows and then along columns; deeper pixels
    take their band's `fallback`. A filled pixel depends on none further off than `2 * depth`.
    """
    if valid.all():
        return
    planes[:, ~valid] = fallback[:, None]
    known = valid.copy()
    _mirror_rows(planes, known, depth)
    _mirror_rows(planes.transpose(0, 2, 1), known.T, depth)


@kernel
def _mirror_rows(planes: Floats, known: Mask, depth: int) -> None:
    height, width = known.shape
    for y in range(height):
        row = known[y].copy()
        if row.all() or not row.any():
            continue
        gap = np.full(width, depth + 1)
        for step in (1, -1):
            edge, run = -1, 0
            for i in range(width):
                x = i if step == 1 else width - 1 - i
                if row[x]:
                    run = run + 1 if edge == x - step else 1
                    edge = x
                elif edge >= 0 and abs(x - edge) < gap[x]:
                    gap[x] = abs(x - edge)
                    # A run shorter than the gap is mirrored back and forth.
                    phase = (gap[x] - 1) % (2 * run)
                    source = edge - step * min(phase, 2 * run - 1 - phase)
                    for band in range(planes.shape[0]):
                        planes[band, y, x] = planes[band, y, source]
                    known[y, x] = True
