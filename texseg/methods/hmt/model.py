"""A fitted `hmt` model, and how it labels a window."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from texseg.arrays import Array, Floats
from texseg.geometry import Window
from texseg.methods.base import MethodModel
from texseg.methods.hmt import context, fusion
from texseg.methods.hmt.blocks import decompose
from texseg.methods.hmt.likelihoods import joint_likelihoods, published_likelihoods
from texseg.methods.maps import pixel_maps
from texseg.models import novelty
from texseg.models.components import FILL_REACH, Components
from texseg.models.patterns import STEPS
from texseg.transforms.dwt import BLOCK, whole_blocks

MEMO = "hmt"  # holds the fit's ranges, which identify it, and the decomposition
Fusion = Literal["fixed", "original", "adaptive"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(MethodModel):
    """A hidden Markov tree and a pixel mixture for each class.

    Attributes:
        ranges, axes, fill: The `Components` that turn bands into planes.
        trees: `(class, subband, level, 4)`, the hidden Markov trees.
        mixtures: `(class, plane, bin)`, the log-probability of each value and pattern.
        fusion: The fixed prior, or the context that `contexts` was learnt for.
        contexts: `(level, class, context)`, P(class | context). Empty under the fixed prior.
        ellipsoids: What is not novel.
    """

    method: ClassVar[str] = "hmt"
    ranges: Floats
    axes: Floats
    fill: Floats
    trees: Floats
    mixtures: Floats
    fusion: Fusion
    contexts: Floats
    ellipsoids: Floats

    @property
    def halo(self) -> int:
        reach = max(fusion.REACH, context.REACH, novelty.REACH) + max(STEPS) + FILL_REACH
        return whole_blocks(reach)

    @property
    def alignment(self) -> int:
        return BLOCK

    def label(self, window: Window) -> dict[str, Array]:
        ranges, part = window.memo.get(MEMO, (None, None))
        if ranges is not self.ranges:
            part = decompose(window, Components(self.ranges, self.axes, self.fill))
        if self.fusion == "fixed":
            levels = joint_likelihoods(part, self.trees, self.mixtures, len(fusion.SWEEPS))
            labels, confidence = fusion.fuse(levels, part.cover)
        else:
            levels = published_likelihoods(part, self.trees, self.mixtures)
            labels, confidence = context.fuse(levels, self.contexts, self.fusion == "adaptive")
        return pixel_maps(
            window, labels, confidence, novelty.flag(part.descriptions, self.ellipsoids)
        )
