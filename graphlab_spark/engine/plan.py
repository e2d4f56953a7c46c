"""Chooses the workers and the blocks of a job, from its size and from the cluster."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from graphlab_spark.engine.execution import MAX_BLOCKS, Execution, parse_bytes, show_bytes
from graphlab_spark.engine.footprint import MESSAGE_COPIES, PROCESS_BYTES, Footprint, Size
from graphlab_spark.engine.workers.worker import Placement
from graphlab_spark.errors import InputError

MAX_NODES = 2**32 - 1
# A block's arcs, and the rows that it pulls, are numbered with 32 signed bits.
_MAX_BLOCK_ENTRIES = 2**31 - 1
_COUNTS = sorted({n << power for n in (1, 3) for power in range(13) if n << power <= MAX_BLOCKS})
# A job this small needs no more than reading its input did, so no cluster refuses it.
_TINY_BYTES = 64 << 20
_SECONDS_PER_ARC = 3e-7  # on one core, to read and build the graph and to write the result


@dataclass(frozen=True)
class Cluster:
    """The places where workers can run."""

    places: int  # one for each executor, or for each task slot if a task cannot have them all
    cores: int  # of one place
    memory: int  # what Python has in one place
    slots_per_place: int = 1  # the ordinary tasks that share a place
    # Why workers cannot talk directly, and the setting that would let them.
    obstacle: str | None = None
    # Says how to give a worker so many bytes.
    more_memory: Callable[[int], str] = lambda needed: "Raise --memory"


@dataclass(frozen=True)
class Sharding:
    """How a graph is cut. A resumed job keeps it, since results depend on it."""

    blocks: int
    budget: int  # the memory that the method may plan to use for a block
    moves_state: bool = False  # whether it was planned for the shuffle

    def applied_to(self, size: Size) -> Size:
        return replace(size, **vars(self))


@dataclass(frozen=True)
class Plan:
    """How a job will run."""

    sharding: Sharding
    workers: int
    shuffles: bool
    threads: int
    concurrent_blocks: int  # how many of its blocks a worker computes at once
    capacity: int | None  # the bytes that a worker keeps before it spills; None if all fits
    task_bytes: int  # a worker's peak
    round_bytes: int  # the messages between workers in one round
    seconds: float  # a rough estimate, to compare plans by
    note: str = ""

    @property
    def placement(self) -> Placement:
        return Placement(self.sharding.blocks, self.workers)

    @property
    def runner(self) -> str:
        return "shuffle" if self.shuffles else "resident"

    def __str__(self) -> str:
        blocks = self.sharding.blocks
        text = f"{_count(self.workers, 'worker')} with {_count(self.threads, 'core')}"
        text += f" and at most {show_bytes(self.task_bytes)}{' each' * (self.workers > 1)}"
        text += f", {_count(blocks, 'block')}" * (blocks > 1)
        text += ", spilling to local disk" * (self.capacity is not None)
        return text + ", through Spark's shuffle" * self.shuffles + self.note


@dataclass(frozen=True)
class Planner:
    size: Size
    footprint: Callable[[Size], Footprint]
    execution: Execution
    one_task_reason: str | None = None

    def plan(self, cluster: Cluster, sharding: Sharding | None = None) -> Plan:
        """The fastest plan that fits. Refuses a job that cannot fit."""
        size, execution = self.size, self.execution
        if size.nodes > MAX_NODES:
            raise InputError(
                f"The graph has about {size.nodes:,} nodes; the limit is {MAX_NODES:,}."
            )
        if self.one_task_reason and max(execution.blocks or 1, execution.workers or 1) > 1:
            raise InputError(
                f"{self.one_task_reason}, so it runs in one task. Leave out --blocks and --workers."
            )
        blocks = sharding.blocks if sharding else 1 if self.one_task_reason else execution.blocks
        fitting, least = [], None
        for workers, shuffles in self._choices(cluster, blocks):
            memory = self._memory(cluster, workers, shuffles)
            for plan in self._plans(cluster, workers, shuffles, memory, blocks, sharding):
                if plan.task_bytes <= memory or self._is_tiny(plan):
                    fitting.append(plan)
                    break
                if least is None or plan.task_bytes < least[0].task_bytes:
                    least = plan, memory
        if not fitting:
            raise self._refusal(cluster, least)
        best = min(fitting, key=lambda plan: plan.seconds)
        could_be_faster = cluster.obstacle and cluster.places > 1 and best.seconds > 10
        if could_be_faster or (best.shuffles and cluster.obstacle):
            return replace(best, note=f". {cluster.obstacle}")
        return best

    def _choices(self, cluster: Cluster, blocks: int | None) -> list[tuple[int, bool]]:
        """Numbers of workers, each with whether they would use the shuffle."""
        execution = self.execution
        shuffles = execution.transport == "shuffle" or bool(cluster.obstacle)
        places = cluster.places * (cluster.slots_per_place if shuffles else 1)
        most = min(execution.workers or places, blocks or MAX_BLOCKS)
        if execution.workers or execution.blocks:
            counts = [most]
        else:
            counts = [*(count for count in _COUNTS if count < most), most]
        return [(n, execution.transport == "shuffle" or (shuffles and n > 1)) for n in counts]

    def _memory(self, cluster: Cluster, workers: int, shuffles: bool) -> int:
        if self.execution.memory:
            return parse_bytes(self.execution.memory)
        return cluster.memory // _sharing(cluster, workers, shuffles)

    def _plans(
        self,
        cluster: Cluster,
        workers: int,
        shuffles: bool,
        memory: int,
        blocks: int | None,
        sharding: Sharding | None,
    ) -> Iterator[Plan]:
        """With ever more blocks for each worker."""
        threads = max(cluster.cores // _sharing(cluster, workers, shuffles), 1)
        counts = [blocks] if blocks else [workers * n for n in _COUNTS if workers * n <= MAX_BLOCKS]
        for count in counts:
            if shuffles:
                # The tasks of a shuffle run in waves and do not spill, so more of them need less.
                cut = sharding or Sharding(count, memory, moves_state=True)
                for tasks in dict.fromkeys([workers, *(n for n in _COUNTS if workers < n < count)]):
                    yield self._plan(cut, tasks, threads, math.inf, 1, slots=workers)
                yield self._plan(cut, count, threads, math.inf, 1, slots=workers)
                continue
            # Blocks side by side use the threads better, if they are small enough for that.
            at_once = min(threads, count // workers) if blocks else 1
            for concurrent in dict.fromkeys([at_once, 1]):
                budget = PROCESS_BYTES + (memory - PROCESS_BYTES) // concurrent
                cut = sharding or Sharding(count, budget)
                yield self._plan(cut, workers, threads, memory, concurrent)

    def _plan(
        self,
        sharding: Sharding,
        workers: int,
        threads: int,
        memory: float,
        concurrent: int,
        slots: int | None = None,
    ) -> Plan:
        """`slots` is given for the shuffle: how many of the workers run at once."""
        size = sharding.applied_to(self.size)
        method = self.footprint(size)
        block_bytes, block_messages = _block_bytes(size, method)
        if max(size.pulled, size.block_arcs) > _MAX_BLOCK_ENTRIES:
            block_bytes = 1 << 60
        peak = PROCESS_BYTES + math.ceil(sharding.blocks / workers) * block_bytes
        working, capacity = PROCESS_BYTES + concurrent * block_bytes, None
        if peak > memory and sharding.blocks > workers:
            peak, capacity = max(working, int(memory)), max(int(memory) - working, 0)

        work = _SECONDS_PER_ARC * size.arcs + max(phase.seconds for phase in method.phases())
        # The share of all rows that a worker fetches from the others in a round.
        fetched = replace(size, blocks=workers).pulled / max(size.nodes, 1) * (1 - 1 / workers)
        if slots:
            seconds = 5 + work * (4 + 2 * fetched * workers) / (slots * threads)
        else:
            computing = (1 + (capacity is not None)) / (workers * threads)
            seconds = work * (computing + 0.1 * fetched) + (workers > 1) * (1 + workers / 100)
        sent = int(block_messages * sharding.blocks * (1 if slots else 1 - 1 / workers))
        return Plan(
            sharding, workers, bool(slots), threads, concurrent, capacity, peak, sent, seconds
        )

    def _is_tiny(self, plan: Plan) -> bool:
        if self.execution.memory:
            return False
        size = plan.sharding.applied_to(self.size)
        phases = [replace(phase, fixed=0) for phase in self.footprint(size).phases()]
        return max(_block_bytes(size, phase)[0] for phase in phases) * size.blocks <= _TINY_BYTES

    def _refusal(self, cluster: Cluster, least: tuple[Plan, int] | None) -> InputError:
        assert least is not None
        (plan, memory), size = least, self.size
        way_out = "raise or leave out --blocks" if self.execution.blocks else "use a smaller model"
        if self.one_task_reason:
            way_out = f"choose otherwise: {self.one_task_reason}"
        more = "Raise --memory" if self.execution.memory else cluster.more_memory(plan.task_bytes)
        return InputError(
            f"About {size.nodes:,} nodes and {size.arcs:,} arcs need {show_bytes(plan.task_bytes)} "
            f"a worker in {_count(plan.sharding.blocks, 'block')}, but a worker may use "
            f"{show_bytes(memory)}. {more}, or {way_out}."
        )


def _sharing(cluster: Cluster, workers: int, shuffles: bool) -> int:
    """How many workers share one place."""
    if shuffles:
        return cluster.slots_per_place
    return min(math.ceil(workers / cluster.places), cluster.slots_per_place)


def _block_bytes(size: Size, method: Footprint) -> tuple[int, float]:
    """The peak of one block, and what it is sent in a round."""
    blocks = size.blocks
    nodes, arcs, pulled = size.nodes / blocks, size.block_arcs, size.pulled
    held = (size.input_bytes + 2 * size.feature_bytes) / blocks
    building = 2 * size.input_bytes / blocks + arcs * (56 if size.weighted else 24) + pulled * 96
    peak, messages = building, 0.0
    for phase in method.phases():
        running = arcs * (phase.per_arc + (8 if size.weighted else 4)) + phase.fixed
        running += nodes * (phase.per_node + 32)
        moved = pulled * phase.per_pulled_node + arcs * phase.per_sent_arc + phase.sent
        moved *= blocks > 1
        peak = max(peak, running + MESSAGE_COPIES * moved)
        messages = max(messages, moved + nodes * phase.shuffled_per_node * (blocks > 1))
    return int(held + peak), messages


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
