"""What the models of scenes and of teaching share."""

from dataclasses import dataclass
from typing import ClassVar

from texseg.arrays import Floats
from texseg.geometry import Window
from texseg.methods.auto.deep_features import HALO, DeepFeatures
from texseg.methods.auto.front_end import Encoding, FrontEnd
from texseg.methods.auto.pretrained import TOKEN
from texseg.methods.base import MethodModel


@dataclass(frozen=True, eq=False, kw_only=True)
class FrontEndModel(MethodModel):
    """A model of `auto` that holds its front end.

    Attributes:
        features: That one's name and version.
        deep: A pretrained network's features, if they are used beside it.
    """

    method: ClassVar[str] = "auto"
    features: str
    front_end: FrontEnd
    deep: DeepFeatures | None = None

    def __post_init__(self) -> None:
        self.front_end.check(self.features)

    @property
    def alignment(self) -> int:
        return max(self.front_end.alignment, TOKEN if self.deep else 1)

    @property
    def revision(self) -> str | None:
        return self.deep.revision if self.deep else None

    def with_network(self, halo: int) -> int:
        """`halo`, or the one that the network's blocks need."""
        return -(-max(halo, HALO) // self.alignment) * self.alignment if self.deep else halo

    def deep_cells(self, window: Window, encoding: Encoding) -> Floats | None:
        return (
            self.deep.of(window, encoding.weight.shape, self.front_end.cell) if self.deep else None
        )
