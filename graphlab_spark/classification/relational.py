"""The weighted-vote relational neighbour classifier (Macskassy and Provost, 2003)."""

from dataclasses import dataclass

import numpy as np

from graphlab_spark.classification.diffusion import Diffusion, neighbour_mean, shares, with_total
from graphlab_spark.classification.shared.problem import Known, Problem
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array


@dataclass(frozen=True, kw_only=True)
class Relational(Diffusion):
    """A node's probabilities are the weighted mean of its neighbours'. Known nodes stay fixed."""

    name = "relational"

    def predict(self, problem: Problem) -> Blocks[Array]:
        # The rounds are linear, so the uniform start can be left out of them and added at the end.
        mass, outcome = self.diffuse(problem, _step)
        # In a run that was cut short, what is left of that start would drown rare classes.
        cut_short = self.tol > 0 and not outcome.converged
        finish = shares if cut_short else _with_uniform_start
        return problem.graph.engine.map(finish, mass, problem.multi_label)


def _step(csr: Csr, pulled: Array, sources: Known) -> Array:
    mass = neighbour_mean(csr, pulled)
    mass[sources.rows] = sources.targets
    return mass


def _with_uniform_start(mass: Array, multi_label: bool) -> Array:
    classes, total = with_total(mass, multi_label)
    rest = np.where(total > 0, np.maximum(1 - total, 0), np.nan)
    return classes + rest / (2 if multi_label else classes.shape[1])
