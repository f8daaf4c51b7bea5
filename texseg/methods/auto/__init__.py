"""The default method, whose steps docs/methods.md explains. `fitting` and `model` order them.

Features: `channels`, `subbands` and `patterns` make the `features` of the cells of a `grid`.
Classes: `regions` merges those of `ward` on the `evidence` that a `network` judges. For the other
presets `scenes` and `photos` take its place, and for examples `teaching`.
Labels: the `classifier` labels the cells, `refine` the pixels, and `novelty` flags what is new.
"""

from texseg.methods.auto.fitting import fit
from texseg.methods.auto.model import Model

__all__ = ["Model", "fit"]
