"""Prints a short summary of a finished run."""

from graphlab_spark.cli.console import tell
from graphlab_spark.io.manifests import Manifest
from graphlab_spark.report.tables import as_text, score_table
from graphlab_spark.report.verdict import drift_sentence
from graphlab_spark.run.computation import RunResult


def summarise(finished: RunResult, out: str) -> None:
    if finished.was_current:
        tell(f"{out} is up to date")
        return
    manifest = finished.manifest
    graph = manifest["graph"]
    size = f"{graph['tokens']:,} steps" if "tokens" in graph else f"{graph['edges']:,} edges"
    lines = [f"Graph: {graph['nodes']:,} nodes, {size}"]
    cleaning = ("repeats_merged", "self_loops_dropped", "zero_weights_dropped", "edges_excluded")
    if changed := [f"{graph[key]:,} {key.replace('_', ' ')}" for key in cleaning if graph.get(key)]:
        lines[0] += f" ({', '.join(changed)})"
    if method := manifest["parameters"].get("method"):
        lines.append(f"Method: {method}")
    if ended := manifest.get("convergence"):
        how = "converged after" if ended["converged"] else "stopped by --max-iter at"
        lines[-1] += f", {how} {ended['rounds']} rounds"
    if held_out := manifest.get("held_out"):
        lines.append(_expected_accuracy(held_out))
    if losses := manifest.get("loss"):
        lines.append(f"Mean loss per pass: {', '.join(f'{loss:.3f}' for loss in losses)}")
    if objectives := manifest.get("objective"):
        lines.append(f"Objective by round: {', '.join(f'{value:.5g}' for value in objectives)}")
    if statuses := manifest.get("status"):
        lines.append("Nodes: " + ", ".join(f"{n:,} {name}" for name, n in statuses.items() if n))
    if previous := manifest.get("previous"):
        lines.append(drift_sentence(previous))
    if "scores" in manifest:
        lines.append(as_text(score_table(manifest)))
    lines.append(f"Wrote {out} in {manifest['seconds']['total']:.1f} s")
    tell("\n".join(lines))


def _expected_accuracy(held: Manifest) -> str:
    if held["accuracy"] is None:
        return "Expected accuracy: unknown, since the labelled nodes are unlike the inferred ones"
    line = (
        f"Expected accuracy: {held['accuracy']:.1%}, from {held['nodes']:,} hidden labels (the "
        f"commonest class alone: {held['majority_accuracy']:.1%})"
    )
    if (covered := held["covered"]) < 1:
        line += f", on {covered:.1%} of the inferred nodes; unknown on the other {1 - covered:.1%}"
    return line
