"""The record of a run: facts for the manifest, warnings, timings and progress."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Progress:
    """How far a stage of the run has come."""

    stage: str
    done: float = 0
    total: float = 0
    unit: str = ""
    seconds: float = 0

    def __str__(self) -> str:
        if not (self.total and self.done):
            return self.stage
        rate = self.done / max(self.seconds, 1e-9)
        shown = f"{rate:,.0f}" if rate >= 100 else f"{rate:.2f}"
        return f"{self.stage}: {self.done / self.total:.0%}, {shown} {self.unit}/s"


@dataclass
class Journal:
    facts: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    report_data: dict[str, Any] = field(default_factory=dict)  # for the report alone
    listener: Callable[[Progress], None] | None = None
    before_stage: Callable[[], None] | None = None  # finishes the work of the stage so far
    current: str = ""
    _started: float = 0

    def record(self, **facts: Any) -> None:
        """Keep small facts, fit for JSON, for the manifest."""
        self.facts.update(facts)

    def extend(self, name: str, **facts: Any) -> None:
        """Add to a group of facts."""
        self.facts[name] = self.facts.get(name, {}) | facts

    def warn(self, message: str) -> None:
        """Say something in the log and in the manifest."""
        if message not in self.warnings:
            self.warnings.append(message)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a part of the job. A stage inside another is not counted twice."""
        outer, finish_work = self.current, self.before_stage or (lambda: None)
        finish_work()
        self._enter(name)
        try:
            yield
            finish_work()
        finally:
            self._enter(outer)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For a trial run, whose facts and warnings are not the job's."""
        facts, warnings = dict(self.facts), list(self.warnings)
        try:
            yield
        finally:
            self.facts, self.warnings = facts, warnings

    def progress(self, done: float, total: float, unit: str) -> None:
        if self.listener:
            elapsed = time.perf_counter() - self._started
            self.listener(Progress(self.current, done, total, unit, elapsed))

    def absorb(self, inner: "Journal") -> None:
        """Take in the journal of a task that ran during the current stage."""
        self.record(**inner.facts)
        self.report_data |= inner.report_data
        for message in inner.warnings:
            self.warn(message)
        for name, seconds in inner.seconds.items():
            self._count(name, seconds)
            self._count(self.current, -seconds)

    def _enter(self, name: str) -> None:
        now = time.perf_counter()
        self._count(self.current, now - self._started)
        self.current, self._started = name, now
        if name:
            self.progress(0, 0, "")

    def _count(self, name: str, seconds: float) -> None:
        if name:
            self.seconds[name] = round(self.seconds.get(name, 0) + seconds, 3)
