"""Node classification and node embeddings for big edge tables, on Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphlab_spark.api.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Load the interface on first use: Spark's workers import this package too, and need little."""
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    return getattr(import_module("graphlab_spark.api.public"), name)


def __dir__() -> list[str]:
    return __getattr__("__all__")
