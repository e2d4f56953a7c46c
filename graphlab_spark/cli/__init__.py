"""The command line."""

from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    from graphlab_spark.caller import from_the_command_line
    from graphlab_spark.cli.app import run

    with from_the_command_line():
        return run(arguments)
