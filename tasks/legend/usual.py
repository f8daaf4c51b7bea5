"""The kind of image that most of an archive is, and which images are too unlike it to fit on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from texseg.arrays import Floats
from texseg.errors import TexsegError
from texseg.geometry import Window
from texseg.storage.imagery import Imagery, encoding_of
from texseg.storage.readers import ImageInfo, Source
from texseg.tasks.sources import probe
from texseg.transforms.intensity import probe_pixels

# Two images are on different scales if one's typical and largest values are both this many times
# the other's. Dark water and a town can differ a hundredfold in radar, but not within 0 to 1.
_OTHER_SCALE, _OTHER_THAN_UNIT = 200, 40
_UNIT = (0.1, 1.5)  # the largest value of an image that runs from 0 to 1


@dataclass(frozen=True, eq=False)
class Usual:
    """Imagery, with the `typical` and the `largest` magnitude of its values; 0 if it is blank.

    Attributes:
        tones: `(band, quantile)` of one image. Only the images that vote need them.
    """

    imagery: Imagery
    typical: float
    largest: float
    tones: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def of(cls, info: ImageInfo, sample: Sequence[Window]) -> Self:
        imagery = Imagery.of(info, sample)
        cleared = (imagery.without_fill(window)[0] for window in sample)
        values = probe_pixels([(window.pixels, window.valid) for window in cleared], 2048)
        if not (values.size and np.ptp(values)):
            return cls(imagery, 0, 0)
        typical = float(np.median(np.abs(values[values != 0])))
        return cls(imagery, typical, max(map(abs, imagery.values)))

    @classmethod
    def among(cls, voters: Sequence[Self]) -> Self:
        """The commonest bands, encoding and pixel size, on the scale of the middling image."""
        counts = Counter(voter._kind for voter in voters)
        commonest = max(sorted(counts), key=counts.__getitem__)
        voters = [voter for voter in voters if voter._kind == commonest]
        with_values = [voter for voter in voters if voter.largest] or voters
        middling = sorted(with_values, key=lambda voter: voter.largest)[len(with_values) // 2]
        ends = [voter.imagery.values for voter in with_values if not middling._is_unlike(voter)]
        if 2 * len(ends) <= len(with_values):  # no scale is that of most images
            ends, middling = (
                [voter.imagery.values for voter in with_values],
                replace(middling, largest=0),
            )
        values = float(np.min(ends)), float(np.max(ends))
        bands = voters[0].imagery.bands
        tones = np.array([v.tones[list(map(v.imagery.bands.index, bands))] for v in with_values])
        central = np.abs(tones - np.median(tones, axis=0)).sum(axis=(1, 2)).argmin()
        return replace(
            middling, imagery=replace(voters[0].imagery, values=values), tones=tones[central]
        )

    def check(self, name: str, source: Source) -> None:
        """Refuse an image whose values are on another scale."""
        if encoding_of(source.info) != self.imagery.encoding:
            self.imagery.check_values(name, source.info, probe(source))
        elif self.imagery.encoding != "uint8" and self._is_unlike(
            own := self.of(source.info, probe(source))
        ):
            (low, high), (usual_low, usual_high) = own.imagery.values, self.imagery.values
            raise TexsegError(
                f"{name} has values from {low:.5g} to {high:.5g} but most images have "
                f"{usual_low:.5g} to {usual_high:.5g}; declare its scale, or rescale it"
            )

    @property
    def _kind(self) -> tuple[tuple[str, ...], str, str]:
        imagery = self.imagery
        return tuple(sorted(imagery.bands)), imagery.encoding, f"{imagery.pixel_size or 0:.1e}"

    def _is_unlike(self, other: Self) -> bool:
        small, large = sorted((self, other), key=lambda each: each.largest)
        if not small.largest or self.imagery.encoding == "uint8":
            return False
        factor = _OTHER_THAN_UNIT if _UNIT[0] <= small.largest <= _UNIT[1] else _OTHER_SCALE
        return large.largest > factor * small.largest and large.typical > factor * small.typical
