"""How a graph is to be built from its tables."""

from dataclasses import dataclass
from typing import Any

from graphlab_spark.graph.ids import IdScheme


@dataclass(frozen=True)
class GraphSpec:
    scheme: IdScheme
    directed: bool = False
    max_degree: int | None = None
    # The user's names of the two ends, if they seem to name different things.
    suspect_columns: tuple[str, str] | None = None
    stored: dict[str, Any] | None = None  # the facts of a saved graph
