"""What a person or a scheduler's log sees: progress on standard error, a summary on output."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from graphlab_spark.errors import without_credentials
from graphlab_spark.graph.job import Finished
from graphlab_spark.report.tables import as_text, score_table
from graphlab_spark.report.verdict import drift_sentence


class _Handler(logging.Handler):
    """A bar on a terminal, and plain lines anywhere else."""

    def __init__(self, bar: Progress) -> None:
        super().__init__()
        self._bar = bar
        self._task = bar.add_task("start", total=None)

    def emit(self, record: logging.LogRecord) -> None:
        progress = getattr(record, "progress", None)
        if progress and self._bar.console.is_terminal:
            self._bar.update(self._task, description=str(progress), completed=progress.done)
            self._bar.tasks[0].total = progress.total or None
        elif record.levelno >= logging.INFO:
            say(
                self._bar.console,
                "Warning: " * (record.levelno >= logging.WARNING) + record.getMessage(),
            )


def say(console: Console, text: str) -> None:
    """Users' text is never markup, and never a terminal's escape code."""
    shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
    console.print(
        without_credentials(shown), markup=False, highlight=False, emoji=False, soft_wrap=True
    )


@contextmanager
def showing_progress() -> Iterator[None]:
    console, log = Console(stderr=True), logging.getLogger("graphlab_spark")
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    ) as bar:
        handler, level = _Handler(bar), log.level
        log.addHandler(handler)
        log.setLevel(logging.DEBUG)
        try:
            yield
        finally:
            log.removeHandler(handler)
            log.setLevel(level)


def tell(text: str) -> None:
    say(Console(), text)


def summarise(finished: Finished, out: str) -> None:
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
        lines.append(
            f"Expected accuracy: {held_out['accuracy']:.1%}, from {held_out['nodes']:,} hidden "
            f"labels (the commonest class alone: {held_out['majority_accuracy']:.1%})"
        )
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
