"""Label spreading: learning with local and global consistency (Zhou et al., 2004)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlab_spark.classification.diffusion import Diffusion, neighbour_mean, shares
from graphlab_spark.classification.shared.problem import Known, Problem
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.matrix import Csr, power
from graphlab_spark.kernels import Array
from graphlab_spark.options import option


@dataclass(frozen=True, kw_only=True)
class LabelSpreading(Diffusion):
    """Y ← α D^-½ A D^-½ Y + (1 − α) Y₀, with each row of Y scaled to sum to 1 at the end."""

    name = "spreading"
    undirected_only = True

    alpha: float = option(0.9, "Trust in the neighbours, against the labels.", above=0, below=1)

    def predict(self, problem: Problem) -> Blocks[Array]:
        # The mass is D^-½ Y, whose rows have the same shares and whose step is a plain mean.
        mass, _ = self.diffuse(problem, partial(_step, self.alpha))
        return problem.graph.engine.map(shares, mass, problem.multi_label)

    def start(self, csr: Csr, sources: Known) -> Array:
        return sources.dense() * power(csr.sums(), -0.5)[:, None]


def _step(alpha: float, csr: Csr, pulled: Array, sources: Known) -> Array:
    mass = neighbour_mean(csr, pulled, alpha)
    scale = np.float32(1 - alpha) * power(csr.sums()[sources.rows], -0.5)
    mass[sources.rows] += scale[:, None] * sources.targets
    return mass
