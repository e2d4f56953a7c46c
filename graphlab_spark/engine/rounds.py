"""The loop of every method that repeats a step until it settles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from graphlab_spark.engine.protocol import Blocks, Engine

State = TypeVar("State")

# Through the shuffle, a test ends a Spark job. Every runner tests at the same rounds, so that they
# all stop alike.
ROUNDS_PER_TEST = 5


@dataclass(frozen=True)
class Convergence:
    """How a loop ended."""

    rounds: int
    converged: bool
    change: float | None  # in the last round that was tested
    history: tuple[tuple[int, float], ...] = ()  # the round and the change, for some tests


def iterate(
    engine: Engine,
    state: State,
    advance: Callable[[State], State],
    change: Callable[[State, State], Blocks[Any]],
    max_iter: int,
    tol: float,
    every: int = ROUNDS_PER_TEST,
    combine: Callable[[Any, Any], Any] = max,
    on_test: Callable[[float], None] = lambda change: None,
) -> tuple[State, Convergence]:
    """Advance until the blocks' combined change is under `tol`, or for `max_iter` rounds."""
    moved, history = None, []
    for done in range(1, max_iter + 1):
        before, state = state, advance(state)
        tests = tol > 0 and (done % every == 0 or done == max_iter)
        changes = change(before, state) if tests else None
        del before
        engine.progress(done, max_iter, "rounds")
        if changes is not None:
            moved = float(engine.total(changes, combine))
            history.append((done, float(f"{moved:.3g}")))
            if moved < tol:
                return state, Convergence(done, True, moved, _thinned(history))
            on_test(moved)
    return state, Convergence(max_iter, False, moved, _thinned(history))


def _thinned(history: list[tuple[int, float]]) -> tuple[tuple[int, float], ...]:
    return tuple(history[:: -(len(history) // 100 + 1)][::-1])


def report(engine: Engine, outcome: Convergence) -> None:
    """Put in the manifest how a method's main loop ended, and warn if it did not settle."""
    stopped_by = "tol" if outcome.converged else "max_iter"
    engine.journal.record(convergence={**vars(outcome), "stopped_by": stopped_by})
    if not outcome.converged and outcome.change is not None:
        engine.journal.warn(
            f"Stopped at --max-iter {outcome.rounds} without converging: the last round still "
            f"changed the result by {outcome.change:.2g}. Raise --max-iter or --tol."
        )
