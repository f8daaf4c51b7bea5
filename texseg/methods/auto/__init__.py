"""The default method, whose steps docs/methods.md explains. `fitting` orders them.

Features come through a `front_end`: `subband_features` for textures, photographs and teaching, and
`words` for real scenes. `regions`, `scenes` and `photos` each grow a `tree` of classes, and
`choosing` decides between the first two. `teaching` learns from marks instead, up a
`ladder` of `rungs`. Scenes and teaching can add `deep_features`, from a `pretrained` network.
A `cell_model`, a `scene_model` or a `taught_model` then labels windows.
"""

from texseg.methods.auto.cell_model import CellModel
from texseg.methods.auto.fitting import fit
from texseg.methods.auto.scene_model import SceneModel
from texseg.methods.auto.taught_model import TaughtModel

Model = CellModel
MODELS = {"scene": SceneModel, "taught": TaughtModel}  # for the ways that have their own

__all__ = ["MODELS", "Model", "fit"]
