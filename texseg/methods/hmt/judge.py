"""Judge whether two classes are different textures or parts of one.

Likelihood alone cannot tell, since any split of a real texture fits it better. The judge also asks
whether the classes are compact, and whether one gives way to the other abruptly.
"""

import numpy as np

from texseg.arrays import Floats
from texseg.methods.hmt.blocks import Blocks
from texseg.methods.hmt.partition import Partition
from texseg.transforms.dwt import SUBBANDS

# A logistic model of `pair_statistics`. benchmarks/hmt_judge.py fits such weights, but its result
# varies with the search and the mosaics. These are the fit that counted best in whole runs, with
# the bias and the last weight set by trial.
WEIGHTS = [1.28, 0.96, 1.73, 0.89, -14.0, 11.33, 3.16, 2.11, -1.5]
BIAS = -27.8
_AMPLE_BLOCKS = 100  # beyond this, a class's size is no further evidence
_SOFTENING = 10.0  # nats; larger leads count by their logarithm
_BORDER_PRIOR = 0.3  # blocks of imagined border, on which the lead is the class's mean lead
# These keep ratios and logarithms finite for classes that are all but equal.
_LEAST_VARIANCE, _LEAST_SEPARATION, _LEAST_LEAD = 0.01, 0.1, 0.5


def log_odds(blocks: Blocks, partition: Partition) -> Floats:
    """`(class, class)`, the log-odds that two classes differ. Infinite on the diagonal."""
    odds: Floats = pair_statistics(blocks, partition) @ WEIGHTS + BIAS
    np.fill_diagonal(odds, np.inf)
    return odds


def pair_statistics(blocks: Blocks, partition: Partition) -> Floats:
    """`(class, class, statistic)`, symmetric in the two classes."""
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
    statistics = {
        "divergence of the trees": np.log1p(_mutual(averaging @ tree_leads.T)),
        "divergence of the pixels": np.log1p(_mutual(averaging @ pixel_leads.T)),
        "separation": np.log(_mutual(mean) / spread + _LEAST_SEPARATION),
        "size": np.log(np.maximum.outer(sizes, sizes).clip(max=_AMPLE_BLOCKS)),
        "contact": np.maximum(contact, contact.T),
        "compactness": np.minimum.outer(contact.diagonal(), contact.diagonal()),
        "abruptness": (border_lead + border_lead.T) / (_mutual(mean) + _LEAST_LEAD),
        "touching": border > 0,
        "colour": np.full(border.shape, len(blocks.trees) > len(SUBBANDS)),
    }
    return np.stack(list(statistics.values()), axis=-1)


def _mutual(one_way: Floats) -> Floats:
    return np.maximum(one_way + one_way.T, 0)
