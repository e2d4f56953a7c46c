"""Says in plain words whether to trust a result."""

from typing import Literal, NamedTuple

from graphlab_spark.io.manifests import Manifest
from graphlab_spark.report.tables import HEADINGS

_LOW_COVERAGE = 0.9


class Verdict(NamedTuple):
    """The opening lines of the report."""

    tone: Literal["good", "doubtful", "unmeasured"]
    headline: str
    details: list[str]


def verdict(manifest: Manifest) -> Verdict:
    judge = {"classify": _of_labels, "evaluate": _of_scores}.get(manifest["command"], _unmeasured)
    tone, headline, details = judge(manifest)
    status = manifest.get("status", {})
    if missing := status.get("unreached", 0) + status.get("isolated", 0):
        share = missing / sum(status.values())
        details.append(f"{missing:,} nodes ({share:.1%}) got no result, {_why_missing(manifest)}.")
        tone = "doubtful" if share > 1 - _LOW_COVERAGE else tone
    if previous := manifest.get("previous"):
        details.append(drift_sentence(previous))
    ended = manifest.get("convergence")
    if ended and not ended["converged"] and ended["change"] is not None:  # None with --tol 0
        tone = "doubtful"
    return Verdict(tone, headline, details + manifest["warnings"])


def _why_missing(manifest: Manifest) -> str:
    settings = manifest["parameters"]
    if "unreached" in manifest["status"] and (settings.get("max_hops") or settings.get("tol") == 0):
        limit = "--max-hops" if settings.get("max_hops") else "--max-iter"
        return f"since nothing that is known lies within {limit} of them"
    if manifest["graph"].get("directed") and settings.get("method") in ("relational", "rank"):
        return "since no path along the arrows connects them to what is known"
    return "since nothing connects them to what is known"


def drift_sentence(previous: Manifest) -> str:
    if "changed" in previous:
        change = f"{previous['changed']:,} of {previous['compared']:,} labels changed"
    else:
        change = f"the drift is {previous['drift']:.4f}, where 1 means that every node has moved"
    return f"Since the previous run, {change}."


def _of_labels(manifest: Manifest) -> Verdict:
    inferred, held = manifest["status"]["inferred"], manifest.get("held_out")
    if not held:
        advice = "To measure it, give more labels to --method auto, or use --min-score or evaluate."
        return Verdict(
            "unmeasured", f"{inferred:,} nodes were labelled. Accuracy was not measured.", [advice]
        )
    if held["accuracy"] is None:
        headline = f"{inferred:,} nodes were labelled, but nothing can be told about how well."
        return Verdict("doubtful", headline, [])
    accuracy, floor, count = held["accuracy"], held["majority_accuracy"], held["effective_nodes"]
    margin = 2 * (max(accuracy * (1 - accuracy), 1 / count) / count) ** 0.5
    details = [
        f"That is measured on {held['nodes']:,} labels that the method did not see, give or take "
        f"{100 * margin:.1f} points. Always guessing the commonest class gets {floor:.1%}. Each "
        "label counts as much as there are inferred nodes like it, in degree and in distance to "
        "other labels."
    ]
    ranks_well = len(manifest["classes"]) == 2 and (held["roc_auc"] or 0) > 0.7
    if ranks_well:
        details.append(
            f"As a ranking, its ROC AUC is {held['roc_auc']:.2f} and its average precision "
            f"{held['average_precision']:.2f}."
        )
    if accuracy - margin > floor:
        headline = f"About {accuracy:.0%} of the {inferred:,} inferred labels should be right."
        if (covered := held["covered"]) < 1:
            headline = (
                f"Accuracy can be told for {covered:.1%} of the {inferred:,} inferred labels, and "
                f"about {accuracy:.0%} of those should be right."
            )
        return Verdict("good" if covered >= _LOW_COVERAGE else "doubtful", headline, details)
    use = " Sort by probability instead." if ranks_well else ""
    return Verdict(
        "doubtful",
        f"At {accuracy:.0%}, the labels are not clearly better than a guess.{use}",
        details,
    )


def _of_scores(manifest: Manifest) -> Verdict:
    figure = main_figure(manifest)
    rows = [row for row in manifest["scores"] if figure in row]
    best = max(rows, key=lambda row: row[figure])
    floor = next((row[figure] for row in rows if row["method"] == "majority"), 0.5)
    tone: Literal["good", "doubtful"] = (
        "good" if best[figure] - 2 * (best.get(f"{figure}_std") or 0) > floor + 0.02 else "doubtful"
    )
    details = [
        f"That is the mean of {best['splits']} split(s) of the {manifest['task']}. A guess gets "
        f"{floor:.3f}."
    ]
    return Verdict(
        tone, f"{best['method']} does best, with {HEADINGS[figure]} {best[figure]:.3f}.", details
    )


def main_figure(manifest: Manifest) -> str:
    if manifest["task"] == "links":
        return "roc_auc"
    has_focus = len(manifest["classes"]) == 2 or manifest["parameters"]["positive"] is not None
    return (
        "average_precision"
        if has_focus and "average_precision" in manifest["scores"][0]
        else "micro_f1"
    )


def _unmeasured(manifest: Manifest) -> Verdict:
    status = manifest.get("status", {})
    if manifest["command"] == "embed":
        count, dim = sum(status.values()) - status["isolated"], manifest["parameters"]["dim"]
        advice = (
            "Their quality was not measured. The evaluate command does that, with or without "
            "labels."
        )
        return Verdict("unmeasured", f"{count:,} nodes have vectors of {dim} dimensions.", [advice])
    if manifest["command"] == "rank":
        advice = "A score says how close a node is to the seeds, and is no probability."
        seeds = manifest["seeds"]["matched"]
        return Verdict(
            "unmeasured", f"{status['ranked']:,} nodes were ranked from {seeds:,} seeds.", [advice]
        )
    what = (
        f"{manifest['walks']:,} walks were written."
        if "walks" in manifest
        else "The graph is built."
    )
    return Verdict("good", what, [])
