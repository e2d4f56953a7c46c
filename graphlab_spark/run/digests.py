"""Hashes that tell whether a run would repeat an earlier one."""

from importlib.metadata import version

from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.ingest.inputs import Input
from graphlab_spark.run import code_digest
from graphlab_spark.run.program import Work

_LIBRARIES = ("graphlab-spark", "gensim", "numba", "numpy", "pyarrow", "scikit-learn", "scipy")


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def result_digest(spec: GraphSpec, inputs: dict[str, Input], work: Work, out: str) -> str:
    """Stands for the content of the inputs, and all that is done with it.

    A result that refreshes itself is not counted as its own input.
    """
    others = {name: one for name, one in inputs.items() if (name, one.path) != ("previous", out)}
    return _digest(spec, others, work)


def resume_key(spec: GraphSpec, inputs: dict[str, Input], work: Work, blocks: int | None) -> str:
    """Saved state is used only by the same code, on the same data, cut in the same way."""
    return _digest(spec, inputs, work, code_digest.of_this_package(), library_versions(), blocks)


def _digest(spec: GraphSpec, inputs: dict[str, Input], work: Work, *more: object) -> str:
    content = {
        name: (one.encoder, one.stats.rows, one.stats.fingerprint) for name, one in inputs.items()
    }
    given = getattr(work, "args", ())  # Among these are the methods.
    methods = [one for arg in given for one in (arg if isinstance(arg, list | tuple) else [arg])]
    return code_digest.digest((content, spec, work, version("graphlab-spark"), more), *methods)
