"""The default method. docs/methods.md follows an image through these modules."""

from texseg.methods.auto.fitting import fit
from texseg.methods.auto.model import Model

__all__ = ["Model", "fit"]
