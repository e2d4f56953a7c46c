"""Recognises the directories of Delta, Iceberg and Hudi tables.

Their data files are plain Parquet or ORC, but only the table's log says which rows are live.
"""

import re
from collections.abc import Iterator

from pyspark.sql import SparkSession

from graphlab_spark.errors import InputError, without_credentials
from graphlab_spark.io.listing import names_in
from graphlab_spark.io.reading.source import flag_for

# The directory and the files that mark each kind, and where below it the data files lie.
_KINDS = {
    "delta": ("_delta_log", "*.json", r"(([^/]+=[^/]*|\w\w|_change_data)/)*"),
    "iceberg": ("metadata", "*.metadata.json", r"(data|metadata)/.*"),
    "hudi": (".hoodie", "hoodie.properties", r"([^._/][^/]*/)*"),
}


def table_format(spark: SparkSession, directory: str, role: str) -> str | None:
    """The format to read a table's own directory with, or None if it is no such table."""
    kind = next((kind for kind in _KINDS if _marks(spark, directory, kind)), None)
    if kind and not _opens_by_path(spark, directory, kind):
        raise _refusal(spark, directory, kind, role, "are")
    return kind


def refuse_files_of_a_table(spark: SparkSession, files: list[str], role: str) -> None:
    """For the files that a partition's directory or a pattern gave."""
    directories = {file.rpartition("/")[0] for file in files}
    # The partitions of one table are alike, so one of them stands for all.
    samples = {re.sub(r"=[^/]*", "=", directory): directory for directory in sorted(directories)}
    candidates = {pair for directory in samples.values() for pair in _possible_tables(directory)}
    for directory, kind in sorted(candidates, reverse=True):
        if _marks(spark, directory, kind):
            raise _refusal(spark, directory, kind, role, "are files of")


def _possible_tables(directory: str) -> Iterator[tuple[str, str]]:
    below = ""
    while not re.fullmatch(r"[\w+.-]+:/*", directory):
        for kind, (_, _, layout) in _KINDS.items():
            if re.fullmatch(layout, below):
                yield directory, kind
        directory, _, name = directory.rpartition("/")
        below = f"{name}/{below}"


def _marks(spark: SparkSession, directory: str, kind: str) -> list[str]:
    folder, pattern, _ = _KINDS[kind]
    return names_in(spark, f"{directory}/{folder}", pattern)


def _opens_by_path(spark: SparkSession, directory: str, kind: str) -> bool:
    """Only a Hadoop catalog numbers Iceberg's versions so that the current one can be told."""
    if kind == "iceberg":
        return any(re.match(r"v\d+\.", name) for name in _marks(spark, directory, kind))
    return kind == "delta"


def _refusal(spark: SparkSession, directory: str, kind: str, role: str, verb: str) -> InputError:
    shown = without_credentials(directory)
    name = "its name in the catalog, as table:db.name"
    return InputError(
        f"The {role} {verb} the {kind.capitalize()} table at {shown}. Read as plain files, it "
        "would bring deleted rows back. Give "
        + (f"that directory or {name}" if _opens_by_path(spark, directory, kind) else name)
        + f", and choose partitions with {flag_for(role, 'where')}."
    )
