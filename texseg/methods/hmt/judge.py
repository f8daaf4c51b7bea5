"""Judge whether two classes are different textures or parts of one.

Likelihood alone cannot tell, since any split of a real texture fits it better. The judge also asks
whether the classes are compact, and whether one gives way to the other abruptly.
"""

import numpy as np

from texseg.arrays import Floats
from texseg.methods.hmt.blocks import Blocks
from texseg.methods.hmt.partition import Partition
from texseg.transforms.dwt import SUBBANDS

# A logistic model of `pair_statistics`, as benchmarks/hmt_judge.py prints it.
WEIGHTS = {
    "divergence of the trees": 1.55,
    "divergence of the pixels": 0.77,
    "separation": 1.44,
    "size": 1.22,
    "contact": -18.58,
    "compactness": 5.64,
    "abruptness": 2.58,
    "touching": 1.4,
    "colour": -2.7,
}
BIAS = -22.16
_AMPLE_BLOCKS = 100  # beyond this, a class's size is no further evidence
_SOFTENING = 10.0  # nats; larger leads count by their logarithm
_BORDER_PRIOR = 0.3  # blocks of imagined border, on which the lead is the class's mean lead
# These keep ratios and logarithms finite for classes that are all but equal.
_LEAST_VARIANCE, _LEAST_SEPARATION, _LEAST_LEAD = 0.01, 0.1, 0.5


def log_odds(blocks: Blocks, partition: Partition) -> Floats:
    """`(class, class)`, the log-odds that two classes differ. Infinite on the diagonal."""
    statistics = pair_statistics(blocks, partition)
    odds: Floats = BIAS + np.sum([WEIGHTS[name] * statistics[name] for name in WEIGHTS], axis=0)
    np.fill_diagonal(odds, np.inf)
    return odds


def pair_statistics(blocks: Blocks, partition: Partition) -> dict[str, Floats]:
    """Each statistic as `(class, class)`, symmetric in the two classes."""
    sizes = partition.samples.sum(axis=1, dtype=np.float32)
    averaging = partition.samples / sizes[:, None]
    members = (partition.labels == np.arange(len(partition))[:, None]).astype(np.float32)

    # A block's lead is how much better its own class explains it than another class does.
    own = partition.labels, np.arange(len(blocks))
    tree_leads, pixel_leads = (
        values[own] - values for values in (partition.tree_likelihoods, partition.pixel_likelihoods)
    )
    leads = np.arcsinh((tree_leads + pixel_leads) / _SOFTENING)
    mean = averaging @ leads.T
    spread = np.sqrt(_mutual(averaging @ (leads**2).T - mean**2) + _LEAST_VARIANCE)

    nearby = blocks.smooth(members)
    border = members @ nearby.T
    contact = border / border.sum(axis=1, keepdims=True)
    border_lead = (members @ (nearby * leads).T + _BORDER_PRIOR * mean) / (border + _BORDER_PRIOR)
    return {
        "divergence of the trees": np.log1p(_mutual(averaging @ tree_leads.T)),
        "divergence of the pixels": np.log1p(_mutual(averaging @ pixel_leads.T)),
        "separation": np.log(_mutual(mean) / spread + _LEAST_SEPARATION),
        "size": np.log(np.maximum.outer(sizes, sizes).clip(max=_AMPLE_BLOCKS)),
        "contact": np.maximum(contact, contact.T),
        "compactness": np.minimum.outer(contact.diagonal(), contact.diagonal()),
        "abruptness": (border_lead + border_lead.T) / (_mutual(mean) + _LEAST_LEAD),
        "touching": np.sign(border),
        "colour": np.full(border.shape, len(blocks.trees) > len(SUBBANDS), np.float32),
    }


def _mutual(one_way: Floats) -> Floats:
    return np.maximum(one_way + one_way.T, 0)
