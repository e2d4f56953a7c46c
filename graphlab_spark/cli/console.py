"""Prints progress on standard error, and results on standard output."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from graphlab_spark.errors import without_credentials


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
