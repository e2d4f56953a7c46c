"""The command line."""

from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    from graphlab_spark.cli.app import run

    return run(arguments)
