"""Segmentation by wavelet-domain hidden Markov trees (Sun, Hou and Jiao, 2005)."""

from texseg.methods.hmt.fitting import fit
from texseg.methods.hmt.model import Model

__all__ = ["Model", "fit"]
