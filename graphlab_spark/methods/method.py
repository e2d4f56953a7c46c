"""What all methods share."""

from dataclasses import dataclass
from typing import Any, ClassVar

from graphlab_spark.engine import Footprint, Size
from graphlab_spark.errors import InputError
from graphlab_spark.options import Options, option


@dataclass(frozen=True, kw_only=True)
class Method(Options):
    """An algorithm with its options. Its fields are also its flags."""

    name: ClassVar[str]
    undirected_only: ClassVar[bool] = False
    needs_features: ClassVar[bool] = False

    seed: int = option(0, "Fixes every random choice.", at_least=0, below=2**32)

    def footprint(self, size: Size) -> Footprint:
        """The memory that the method needs."""
        raise NotImplementedError

    def one_task_reason(self) -> str | None:
        """Why the method cannot be sharded, if it cannot."""
        return None

    def require_suitable(self, directed: bool, has_features: bool) -> None:
        if directed and self.undirected_only:
            raise InputError(
                f"The method {self.name} is defined only on undirected graphs. Leave out "
                "--directed, or choose another --method."
            )
        if self.needs_features and not has_features:
            raise InputError(f"The method {self.name} needs node features. Give --features.")

    def parameters(self) -> dict[str, Any]:
        return {"method": self.name, **self.settings()}
