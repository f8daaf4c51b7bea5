"""Segmentation by neutrosophic sets and the NSCT (Heshmati, Gholami and Rashno, 2016)."""

from texseg.methods.ns_nsct.fitting import fit
from texseg.methods.ns_nsct.model import Model

__all__ = ["Model", "fit"]
