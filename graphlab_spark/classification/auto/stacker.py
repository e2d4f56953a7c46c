"""The small model that weighs the signals of `auto`.

    score(node, c) = log prior(c) + Σ_s w_s signal_s(node, c) + Σ_j side_j(node) V(j, c)

Every signal has one weight, so few labels are enough. The side inputs give each class weights of
its own, for degree and for which classes link to which, as far as cross-validation allows.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphlab_spark.classification.shared.training import log_likelihoods, stratified_folds
from graphlab_spark.kernels import Array, over_spans

_FOLDS = 5
_SIDE_PENALTIES = (300.0, 30.0, 3.0)
_SIGNAL_PENALTY = 1.5
_SIDE_SIGNALS = ("hop 1", "hop 2", "outward")
# A fit starts from these weights, and its penalty pulls towards them. Other signals have 0.
_DEFAULT_WEIGHTS = {
    "spreading 0.9": 2.0,
    "log spreading": 2.0,
    "features by PageRank": 2.0,
    "features": 1.0,
    "nearest label": 2.0,
}
# Inputs are scaled to these spreads. With one penalty for all, that sets how freely each is used.
_SIGNAL_SPREAD, _SIDE_SIGNAL_SPREAD, _DEGREE_SPREAD = 0.2, 0.3, 2.0


@dataclass(frozen=True)
class TrainingSet:
    """What the stacker is trained on: the signals at nodes whose labels they did not see."""

    signals: Array  # signals × nodes × classes
    side: Array  # nodes × inputs
    targets: Array
    weights: Array
    draws: Array

    def where(self, keep: Array) -> "TrainingSet":
        rows = (self.side, self.targets, self.weights, self.draws)
        return TrainingSet(self.signals[:, keep], *(values[keep] for values in rows))


@dataclass(frozen=True)
class Stacker:
    """A multinomial logistic model of the signals, or with several labels one for each class."""

    prior: Array
    multi_label: bool
    names: list[str]
    scales: Array  # of the signals
    degree_range: Array  # the mean and the spread of the log degrees
    at_least: Array  # a bound for each weight
    weights: Array
    slopes: Array  # side inputs × classes
    sharpness: float = 1.0  # the inverse of the temperature

    @staticmethod
    def starting(
        prior: Array,
        multi_label: bool,
        held: dict[str, Array],
        degrees: Array,
        may_be_negative: set[str],
    ) -> "Stacker":
        enough = len(degrees) >= 2 * _FOLDS
        spreads = np.array(
            [values.std() + 0.005 if enough else _SIGNAL_SPREAD for values in held.values()]
        )
        return Stacker(
            prior,
            multi_label,
            list(held),
            _SIGNAL_SPREAD / spreads,
            np.array([degrees.mean(axis=0), degrees.std(axis=0) + 0.05]),
            np.array([-np.inf if name in may_be_negative else 0 for name in held]),
            np.array([_DEFAULT_WEIGHTS.get(name, 0.0) for name in held]),
            np.zeros(
                (1 + degrees.shape[1] + len(held.keys() & _SIDE_SIGNALS) * len(prior), len(prior))
            ),
        )

    def inputs(self, degrees: Array, *signals: Array) -> tuple[Array, Array]:
        """The scaled signals, and the side inputs."""
        scaled = np.array(signals, np.float64) * self.scales[:, None, None]
        standard = np.clip((degrees - self.degree_range[0]) / self.degree_range[1], -4, 4)
        linked = (
            scaled[self.names.index(name)] * _SIDE_SIGNAL_SPREAD / _SIGNAL_SPREAD
            for name in _SIDE_SIGNALS
            if name in self.names
        )
        return scaled, np.hstack([np.ones((len(degrees), 1)), _DEGREE_SPREAD * standard, *linked])

    def predict(self, degrees: Array, *signals: Array) -> Array:
        out = np.empty(signals[0].shape, np.float32)

        def fill(span: slice) -> None:
            out[span] = self.probabilities(
                self.scores(*self.inputs(degrees[span], *(s[span] for s in signals)))
            )

        over_spans(fill, len(out), 1 + (1 << 15) // len(self.prior))
        return out

    def scores(self, signals: Array, side: Array) -> Array:
        offset = np.log(self.prior / (1.000001 - self.prior) if self.multi_label else self.prior)
        return offset + np.tensordot(self.weights, signals, 1) + side @ self.slopes

    def probabilities(self, scores: Array) -> Array:
        from scipy.special import expit, softmax

        scores = scores * self.sharpness
        return expit(scores) if self.multi_label else softmax(scores, axis=1)

    def loss(self, scores: Array, data: TrainingSet) -> tuple[float, Array]:
        """The log loss, and its slope in the scores."""
        p, y, weights = self.probabilities(scores), data.targets, data.weights[:, None]
        return float(-(weights * log_likelihoods(p, y, self.multi_label)).sum()), weights * (p - y)

    def fitted(self, data: TrainingSet, side_penalty: float) -> "Stacker":
        from scipy.optimize import Bounds, minimize

        count = len(self.weights)
        defaults = np.array([_DEFAULT_WEIGHTS.get(name, 0.0) for name in self.names])
        to_weights, to_slopes = self._step_sizes(data, side_penalty)

        def moved(step: Array) -> Stacker:
            return replace(
                self,
                weights=self.weights + to_weights @ step[:count],
                slopes=self.slopes + to_slopes * step[count:].reshape(self.slopes.shape),
            )

        def objective(step: Array) -> tuple[float, Array]:
            model = moved(step)
            loss, slope = self.loss(model.scores(data.signals, data.side), data)
            gap, slopes = model.weights - defaults, model.slopes
            loss += (_SIGNAL_PENALTY * gap @ gap + side_penalty * np.vdot(slopes, slopes)) / 2
            return loss, np.append(
                (np.tensordot(data.signals, slope) + _SIGNAL_PENALTY * gap) @ to_weights,
                (data.side.T @ slope + side_penalty * slopes) * to_slopes,
            )

        lowest = np.full(count + self.slopes.size, -np.inf)
        lowest[:count] = (self.at_least - self.weights) / to_weights.diagonal()
        # With many classes, the solver's own memory of past steps costs more than the objective.
        options = {"maxiter": 300, "ftol": 1e-8, "maxcor": 10 if len(lowest) < 10_000 else 3}
        start, bounds = np.zeros(len(lowest)), Bounds(lowest, np.inf)
        return moved(minimize(objective, start, jac=True, bounds=bounds, options=options).x)

    def _step_sizes(self, data: TrainingSet, side_penalty: float) -> tuple[Array, Array]:
        """Units in which the loss is about as curved every way, so that few steps are needed."""
        p = self.probabilities(self.scores(data.signals, data.side))
        weights, signals = data.weights[:, None], data.signals
        spread = weights * p * (1 - p)
        if self.multi_label:
            rows = signals * np.sqrt(spread)
        else:
            rows = (signals - (signals * p).sum(axis=2, keepdims=True)) * np.sqrt(weights * p)
        rows = rows.reshape(len(signals), -1)
        curvature = rows @ rows.T + _SIGNAL_PENALTY * np.eye(len(rows))
        # A signal with a bound is not mixed with the others, or its step would have no bound.
        free = np.isinf(self.at_least)
        curvature *= np.outer(free, free) | np.eye(len(free), dtype=bool)
        to_weights = np.linalg.inv(np.linalg.cholesky(curvature)).T
        return to_weights, ((data.side**2).T @ spread + side_penalty) ** -0.5


def learn(start: Stacker, data: TrainingSet) -> tuple[Stacker, Array | None]:
    """The fitted model, and its cross-validated probabilities if there is enough data."""
    from scipy.optimize import minimize_scalar

    if len(data.draws) < 2 * _FOLDS:
        return start, None
    folds = stratified_folds(data.targets, data.draws, _FOLDS)
    best: tuple[float, Stacker, Array] = (np.inf, start, np.empty(0))
    model = start
    scores: Array
    for penalty in _SIDE_PENALTIES:
        model, scores = model.fitted(data, penalty), np.empty(data.targets.shape)
        for fold in range(_FOLDS):
            test = data.where(folds == fold)
            others = model.fitted(data.where(folds != fold), penalty)
            scores[folds == fold] = others.scores(test.signals, test.side)
        loss = start.loss(scores, data)[0]
        if loss > best[0]:
            break
        best = loss, model, scores
    _, model, scores = best
    sharpness = minimize_scalar(
        lambda s: start.loss(s * scores, data)[0] + 10 * (s - 1) ** 2, bounds=(0.3, 2)
    ).x
    model = replace(model, sharpness=float(sharpness))
    return model, model.probabilities(scores)
