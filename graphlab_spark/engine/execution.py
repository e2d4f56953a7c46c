"""The options that say where and how a job runs."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from graphlab_spark.errors import InputError
from graphlab_spark.options import Options, option

MAX_BLOCKS = 4096
_UNITS = "kmgt"


@dataclass(frozen=True, kw_only=True)
class Execution(Options):
    """Where and how a job runs."""

    blocks: int | None = option(
        None,
        "Cut the graph into this many blocks. By default one for each worker, or more if those "
        "would not fit its memory.",
        at_least=1,
        at_most=MAX_BLOCKS,
    )
    workers: int | None = option(
        None,
        "Share the blocks among this many Python processes. By default one on each executor, on "
        "as many executors as make the job faster.",
        at_least=1,
        at_most=MAX_BLOCKS,
    )
    transport: Literal["direct", "shuffle"] | None = option(
        None,
        "How workers send each other messages. By default directly, or through Spark's shuffle "
        "where the cluster allows no barrier stage or no connections between executors.",
    )
    memory: str | None = option(
        None,
        "What one worker may use, such as 512m or 8g. By default half of this machine under a "
        "local master, and otherwise what an executor has for Python.",
    )
    work_dir: str | None = option(
        None,
        "Scratch directory that all executors reach. By default temporary under a local "
        "master, and otherwise beside the output.",
    )
    checkpoint_interval: float = option(
        900.0,
        "Seconds between checkpoints. A lost executor or driver costs this much work at most.",
        at_least=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory is not None:
            parse_bytes(self.memory)
        if self.blocks and self.workers and self.workers > self.blocks:
            raise InputError("Each worker needs a block. Lower --workers, or raise --blocks.")


def parse_bytes(text: str) -> int:
    found = re.fullmatch(rf"(\d+(?:\.\d+)?) ?([{_UNITS}])i?b?", text.strip().lower())
    if not found:
        raise InputError(f"memory (--memory) must be a size such as 512m or 8g, not {text!r}.")
    return int(float(found[1]) * 1024 ** (_UNITS.index(found[2]) + 1))


def show_bytes(count: float) -> str:
    power = min(max(int(math.log(max(count, 1), 1024)), 1), len(_UNITS))
    return f"{count / 1024**power:.1f} {_UNITS[power - 1].upper()}iB"
