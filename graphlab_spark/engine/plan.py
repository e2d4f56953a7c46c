"""Chooses between one task and blocks, from the size of the graph and the memory of a task."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from itertools import product

from graphlab_spark.errors import InputError
from graphlab_spark.options import Options, option

MAX_BLOCKS = 4096
_BLOCK_COUNTS = sorted(
    n << power for n in (1, 3) for power in range(13) if n << power <= MAX_BLOCKS
)
MAX_NODES = 2**32 - 1
# A block's rows, and the rows that it pulls, are numbered with 32 signed bits.
_MAX_BLOCK_ROWS = 2**31 - 1
# Blocks larger than this gain little, and several run on one machine at once.
_COMFORTABLE_BLOCK = 2 << 30
# Python, NumPy, Arrow, pandas and Numba, before any data.
_WORKER = 330 << 20
# A message is held in Arrow's batches, as it arrives, and in its place.
MESSAGE_COPIES = 3
_UNITS = "kmgt"


@dataclass(frozen=True, kw_only=True)
class Execution(Options):
    """Where and how a job runs."""

    blocks: int | None = option(
        None,
        "Cut the graph into this many blocks; 1 runs in one task. By default, as few as fit.",
        at_least=1,
        at_most=MAX_BLOCKS,
    )
    memory: str | None = option(
        None,
        "What one task may use, such as 512m or 8g. By default half of this machine under a "
        "local master, and otherwise a task's share of the executor's Python memory.",
    )
    work_dir: str | None = option(
        None,
        "Scratch directory that all executors reach. By default temporary under a local "
        "master, and otherwise beside the output.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory is not None:
            parse_bytes(self.memory)


@dataclass(frozen=True)
class Size:
    """A graph, as far as memory goes. An undirected edge is two arcs."""

    nodes: int
    arcs: int
    weighted: bool = False
    directed: bool = False
    input_bytes: int = 0
    classes: int = 0
    feature_columns: int = 0
    feature_bytes: int = 0
    # The plan that is being weighed.
    blocks: int = 1
    budget: int = 0

    @property
    def pulled(self) -> float:
        """The nodes that one block's arcs touch. Even degrees are the worst case."""
        nodes = max(self.nodes, 1)
        return nodes if self.blocks == 1 else nodes * -math.expm1(-self.arcs / self.blocks / nodes)


@dataclass(frozen=True)
class Footprint:
    """The bytes that a method needs at its peak, beyond the graph."""

    per_node: float = 0
    per_pulled_node: float = 0
    per_arc: float = 0
    per_sent_arc: float = 0
    sent: float = 0  # to a block, in a round
    fixed: float = 0
    shuffled_per_node: float = 0  # Its memory is counted in `per_node`.
    later: tuple["Footprint", ...] = ()

    def __add__(self, other: "Footprint") -> "Footprint":
        needs = [need.name for need in fields(self) if need.name != "later"]
        first, *later = (
            Footprint(**{name: getattr(ours, name) + getattr(theirs, name) for name in needs})
            for ours, theirs in product(self.phases(), other.phases())
        )
        return replace(first, later=tuple(later))

    def or_later(self, other: "Footprint") -> "Footprint":
        """For two needs that do not arise at the same time."""
        return replace(self, later=(*self.later, *other.phases()))

    def phases(self) -> list["Footprint"]:
        return [replace(self, later=()), *self.later]


@dataclass(frozen=True)
class Plan:
    blocks: int
    task_bytes: int
    shuffle_bytes: int
    budget: int

    @property
    def runner(self) -> str:
        return "one task" if self.blocks == 1 else "sharded"

    def __str__(self) -> str:
        where = "one task" if self.blocks == 1 else f"{self.blocks:,} blocks"
        return f"{where}, at most {show_bytes(self.task_bytes)} a task"


def make_plan(
    size: Size,
    footprint: Callable[[Size], Footprint],
    blocks: int | None,
    budget: int,
    one_task_reason: str | None = None,
) -> Plan:
    """Use `blocks` if given, or else the fewest that fit. Refuse what cannot fit."""
    if size.nodes > MAX_NODES:
        raise InputError(f"The graph has about {size.nodes:,} nodes; the limit is {MAX_NODES:,}.")
    if one_task_reason and (blocks := blocks or 1) > 1:
        raise InputError(f"{one_task_reason}, so it runs in one task. Leave out --blocks.")
    counts = [blocks] if blocks else _BLOCK_COUNTS
    sizes = [replace(size, blocks=count, budget=budget) for count in counts]
    plans = [_plan(cut, footprint(cut)) for cut in sizes]
    fitting = [
        plan
        for plan, cut in zip(plans, sizes, strict=True)
        if plan.task_bytes <= budget and cut.pulled <= _MAX_BLOCK_ROWS
    ]
    if not fitting:
        best = min(plans, key=lambda plan: plan.task_bytes)
        way_out = "raise or leave out --blocks" if blocks else "choose a smaller model"
        way_out = f"choose otherwise: {one_task_reason}" if one_task_reason else way_out
        raise InputError(
            f"About {size.nodes:,} nodes and {size.arcs:,} arcs need {show_bytes(best.task_bytes)} "
            f"a task in {best.blocks:,} block(s), but a task may use {show_bytes(budget)}. "
            f"Raise --memory, or {way_out}."
        )
    easy = (plan for plan in fitting if plan.blocks == 1 or plan.task_bytes <= _COMFORTABLE_BLOCK)
    return next(easy, fitting[0])


def spare_memory(budget: int) -> int:
    """What a task has for data."""
    return max(budget - _WORKER, 1)


def _plan(size: Size, method: Footprint) -> Plan:
    blocks = size.blocks
    nodes, arcs, pulled = size.nodes / blocks, size.arcs / blocks, size.pulled
    held = (size.input_bytes + 2 * size.feature_bytes) / blocks
    building = 2 * size.input_bytes / blocks + arcs * (56 if size.weighted else 24) + pulled * 96
    peak, shuffled = building, 0.0
    for phase in method.phases():
        running = arcs * (phase.per_arc + (8 if size.weighted else 4)) + phase.fixed
        running += nodes * (phase.per_node + 32)
        moved = pulled * phase.per_pulled_node + arcs * phase.per_sent_arc + phase.sent
        moved *= blocks > 1
        peak = max(peak, running + MESSAGE_COPIES * moved)
        shuffled = max(shuffled, moved + nodes * phase.shuffled_per_node * (blocks > 1))
    return Plan(blocks, int(_WORKER + held + peak), int(shuffled * blocks), size.budget)


def parse_bytes(text: str) -> int:
    found = re.fullmatch(rf"(\d+(?:\.\d+)?) ?([{_UNITS}])i?b?", text.strip().lower())
    if not found:
        raise InputError(f"memory (--memory) must be a size such as 512m or 8g, not {text!r}.")
    return int(float(found[1]) * 1024 ** (_UNITS.index(found[2]) + 1))


def show_bytes(count: float) -> str:
    power = min(max(int(math.log(max(count, 1), 1024)), 1), len(_UNITS))
    return f"{count / 1024**power:.1f} {_UNITS[power - 1].upper()}iB"
