"""Quality gates: checks that a finished result must pass before it is published."""

from dataclasses import dataclass
from typing import Any

from graphlab_spark.errors import GateError, InputError
from graphlab_spark.io.manifests import Manifest
from graphlab_spark.options import Options, named_numbers, option

METRICS = ("accuracy", "macro-f1", "average-precision", "roc-auc")
_LEAST_COVERED = 0.5


@dataclass(frozen=True, kw_only=True)
class Gates(Options):
    """When not to publish. A failed gate exits with 3 and leaves the last output in place."""

    min_score: Any = option(
        None, f"METRIC=VALUE, separated by commas, on held-out labels: {', '.join(METRICS)}."
    )
    min_coverage: float | None = option(
        None, "The least share of nodes that must get a result.", at_least=0, at_most=1
    )
    max_drift: float | None = option(
        None,
        "Against --previous: the most drift of the vectors (0 to 1), or share of changed labels.",
        at_least=0,
    )
    max_shrink: float = option(
        0.3,
        "Against --previous: the most share of the edges that may be lost.",
        at_least=0,
        at_most=1,
    )
    require_convergence: bool = option(False, "Fail if the method stopped at --max-iter.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.scores()

    def scores(self) -> dict[str, float]:
        given = self.min_score
        if given is None:
            return {}
        found = {str(name).replace("_", "-"): value for name, value in named_numbers(given)}
        if not (
            found and found.keys() <= set(METRICS) and all(0 <= v <= 1 for v in found.values())
        ):
            raise InputError(
                "--min-score must be like accuracy=0.8, with a value from 0 to 1 and one of "
                f"{', '.join(METRICS)}. It is {given!r}."
            )
        return found

    def require_applicable(self, command: str, may_have_previous: bool) -> None:
        if self.min_score and command != "classify":
            raise InputError("--min-score needs held-out labels, so it is for classify.")
        if self.max_drift is not None and not may_have_previous:
            raise InputError("--max-drift compares with an earlier result. Give --previous.")

    def check(self, previous: Manifest | None, manifest: Manifest) -> None:
        failures = [*self._against_labels(manifest), *self._against_previous(previous, manifest)]
        status, ended = manifest.get("status", {}), manifest.get("convergence")
        missing = sum(status.get(name, 0) for name in ("unreached", "isolated"))
        coverage = 1 - missing / max(sum(status.values()), 1)
        if self.min_coverage and coverage < self.min_coverage:
            failures.append(
                f"only {coverage:.1%} of the nodes got a result, under --min-coverage "
                f"{self.min_coverage}"
            )
        if self.require_convergence and ended and not ended["converged"]:
            failures.append(
                f"the method had not converged after {ended['rounds']} rounds "
                "(--require-convergence)"
            )
        if failures:
            raise GateError(f"Nothing was published: {'; '.join(failures)}.")

    def _against_labels(self, manifest: Manifest) -> list[str]:
        held_out, failures = manifest.get("held_out", {}), []
        if self.min_score and (covered := held_out.get("covered", 1)) < _LEAST_COVERED:
            return [
                f"only {covered:.1%} of the inferred nodes are like the labelled ones, and "
                f"--min-score needs {_LEAST_COVERED:.0%} to measure the result (label a random "
                "sample of the nodes)"
            ]
        for name, least in self.scores().items():
            if (score := held_out.get(name.replace("-", "_"))) is None:
                failures.append(f"there are too few labels to measure {name} for --min-score")
            elif score < least:
                failures.append(f"held-out {name} is {score:.3f}, under --min-score {least}")
        return failures

    def _against_previous(self, previous: Manifest | None, manifest: Manifest) -> list[str]:
        failures, drift = [], manifest.get("previous", {}).get("drift")
        if previous:
            unit = "tokens" if "tokens" in manifest["graph"] else "edges"
            before, now = previous["graph"].get(unit, 0), manifest["graph"][unit]
            if now < (1 - self.max_shrink) * before:
                failures.append(
                    f"the graph went from {before:,} to {now:,} {unit}, which looks like a "
                    f"half-loaded table (if it is right, raise --max-shrink from {self.max_shrink})"
                )
        if self.max_drift is not None and drift is not None and drift > self.max_drift:
            failures.append(f"the drift is {drift:.3f}, over --max-drift {self.max_drift}")
        return failures
