"""The memory that YARN or Kubernetes gives an executor beyond its heap, where Python must live."""

from collections.abc import Callable

from graphlab_spark.engine.execution import parse_bytes

Settings = Callable[[str], str | None]  # Gives a Spark setting, or None if nobody has made it.

OVERHEAD = "spark.executor.memoryOverhead"
PYTHON_MEMORY = "spark.executor.pyspark.memory"
WANTED_PER_CORE = 2 << 30
_OLD_OVERHEAD = "spark.yarn.executor.memoryOverhead"
_LEAST = "spark.executor.minMemoryOverhead"
_FACTOR = "spark.executor.memoryOverheadFactor"
_KUBERNETES_FACTOR = "spark.kubernetes.memoryOverheadFactor"


def size(settings: Settings, key: str) -> int | None:
    """In bytes. Spark takes a bare number for MiB."""
    if (value := settings(key)) is None:
        return None
    number = value.strip().lower().removesuffix("b")
    if number.isdigit():
        return int(number) << (20 if number == value.strip() else 0)
    return parse_bytes(value)


def jvm_memory(settings: Settings) -> int:
    """The heap and Spark's off-heap memory, which come on top of the overhead."""
    is_on = (settings("spark.memory.offHeap.enabled") or "").lower() == "true"
    off_heap = (settings("spark.memory.offHeap.size") or "0") if is_on else "0"
    return _heap(settings) + (int(off_heap) if off_heap.isdigit() else parse_bytes(off_heap))


def granted(settings: Settings) -> int | None:
    """None on a standalone cluster where it is not set, since nothing is reserved there."""
    given = size(settings, OVERHEAD) or size(settings, _OLD_OVERHEAD)
    if given or not _manager(settings):
        return given
    kubernetes = settings(_KUBERNETES_FACTOR) if _manager(settings) == "k8s" else None
    factor = float(settings(_FACTOR) or kubernetes or 0.1)
    return max(int(factor * _heap(settings)), size(settings, _LEAST) or 384 << 20)


def to_ask_for(settings: Settings, largest_container: Callable[[], int]) -> int | None:
    """The overhead that our jobs need, or None if it is the site's choice or enough as it is."""
    chosen = any(map(settings, (OVERHEAD, _OLD_OVERHEAD, _LEAST, _FACTOR, PYTHON_MEMORY)))
    # In cluster mode, spark-submit itself sets this factor to 0.4 for a Python job.
    if chosen or settings(_KUBERNETES_FACTOR) not in (None, "0.4") or not _manager(settings):
        return None
    wanted = WANTED_PER_CORE * int(settings("spark.executor.cores") or 1)
    if _manager(settings) == "yarn":
        wanted = min(wanted, largest_container() - jvm_memory(settings))
    return wanted if wanted > (granted(settings) or 0) else None


def _heap(settings: Settings) -> int:
    return size(settings, "spark.executor.memory") or 1 << 30


def _manager(settings: Settings) -> str | None:
    master = settings("spark.master") or ""
    return next((name for name in ("yarn", "k8s") if master.startswith(name)), None)
