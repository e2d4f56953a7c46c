"""Replaces the rows of a Delta or Iceberg table, and keeps what its owner has set up."""

import re

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField

from graphlab_spark.errors import InputError
from graphlab_spark.io.manifests import Manifest, delta_table, in_backticks
from graphlab_spark.io.publishing import properties
from graphlab_spark.io.publishing.properties import PROPERTY

# Delta sets these itself, and refuses them from anyone else.
_DELTAS_OWN = re.compile(
    r"delta\.(columnMapping\.max|rowTracking\.mat|inCommitTimestampEnablement)"
)


class Replacement:
    """The new rows for an existing table, fitted to its columns."""

    def __init__(self, table: str, rows: DataFrame, manifest: Manifest, earlier: Manifest) -> None:
        self.spark, self.table, self.manifest = rows.sparkSession, table, manifest
        self.columns = {field.name: field for field in self.spark.table(table).schema}
        # Before 0.4, a manifest did not name the columns that we wrote.
        guessed = rows.columns if earlier["command"] == manifest["command"] else self.columns
        ours = earlier.get("columns", guessed)
        # A column that the owner added stays, without values.
        self.added = [n for n in self.columns if n not in ours and n not in rows.columns]
        self.dropped = [n for n in self.columns if n in ours and n not in rows.columns]
        self.rows = self._with_nulls(rows, self.added)

    def in_delta(self) -> None:
        """Only REPLACE sets a property in the commit of the rows. It must be told all the rest."""
        detail = self.spark.sql(f"DESCRIBE DETAIL {self.table}").collect()[0].asDict()
        settings = {k: v for k, v in detail["properties"].items() if not k.startswith(PROPERTY)}
        partitions, clusters = detail["partitionColumns"], detail.get("clusteringColumns")
        comment = {"comment": detail["description"]} if detail["description"] else {}
        if lost := {*partitions, *(clusters or ())} & set(self.dropped):
            raise self._misfit(f"it is laid out by {min(lost)}, which the new result lacks")
        rows = self.rows
        for name in rows.columns:
            if name in self.columns and (text := self.columns[name].metadata.get("comment")):
                rows = rows.withMetadata(name, rows.schema[name].metadata | {"comment": text})
        settings = {k: v for k, v in settings.items() if not _DELTAS_OWN.match(k)} | comment
        settings |= self._not_null_checks()
        # Delta 4.1 fails, after its commit, to tell the catalog a partitioned table's new columns.
        # The log is what readers go by, so such a table is replaced through its path.
        by_path = partitions and list(rows.schema) != list(self.columns.values())
        table = delta_table(detail["location"]) if by_path else self.table
        writer = rows.writeTo(table).using("delta")
        for key, value in (settings | properties.of_manifest(self.manifest, "delta")).items():
            writer = writer.tableProperty(key, value)
        if partitions:
            writer = writer.partitionedBy(*map(in_backticks, partitions))
        if clusters:
            writer = writer.clusterBy(*map(in_backticks, clusters))
        try:
            writer.createOrReplace()
        except (PySparkException, Py4JError) as error:
            if not (broken := re.search(r"CHECK constraint (.*) violated", str(error))):
                raise
            raise InputError(
                f"The result breaks the constraint {broken[1]} of the table {self.table}, which "
                "is unchanged. Drop the constraint, or choose another --out."
            ) from None

    def _not_null_checks(self) -> dict[str, str]:
        """REPLACE makes every column nullable, so NOT NULL lives on as a CHECK constraint."""
        required = [n for n, f in self.columns.items() if not f.nullable and n not in self.dropped]
        keys = (re.sub(r"\W", "_", name.lower()) for name in required)
        return {
            f"delta.constraints.{key}_not_null": f"{in_backticks(name)} IS NOT NULL"
            for key, name in zip(keys, required, strict=True)
        }

    def in_iceberg(self) -> None:
        retyped = [
            field.name
            for field in self.rows.schema
            if field.name in self.columns
            and _iceberg_type(field) != _iceberg_type(self.columns[field.name])
        ]
        if retyped:
            self._replace_iceberg(retyped[0])
            return
        for field in self.rows.schema:
            if field.name not in self.columns:
                self._alter(f"ADD COLUMN {in_backticks(field.name)} {_iceberg_type(field)}")
        self._overwrite(self._with_nulls(self.rows, self.dropped))
        for name in self.dropped if not self._iceberg_is_laid_out() else ():
            self._alter(f"DROP COLUMN {in_backticks(name)}")

    def _replace_iceberg(self, retyped: str) -> None:
        """Iceberg's REPLACE keeps the properties, but not the partitioning or the sort order."""
        if self._iceberg_is_laid_out():
            raise self._misfit(f"its column {retyped} has another type")
        writer = self.rows.writeTo(self.table).using("iceberg")
        for key, value in properties.of_manifest(self.manifest, "iceberg").items():
            writer = writer.tableProperty(key, value)
        writer.createOrReplace()

    def _iceberg_is_laid_out(self) -> bool:
        described = self.spark.sql(f"DESCRIBE TABLE {self.table}").collect()
        is_partitioned = any(row[0].startswith("# Partition") for row in described)
        return is_partitioned or "sort-order" in properties.shown(self.spark, self.table)

    def _overwrite(self, rows: DataFrame) -> None:
        """One commit changes the rows and holds the manifest's gist. The property follows."""
        options = properties.commit_option(self.manifest)
        rows.writeTo(self.table).options(**options).overwrite(F.lit(True))
        ours = properties.of_manifest(self.manifest, "iceberg")
        pairs = ", ".join(f"'{key}' = r'{value}'" for key, value in ours.items())
        self._alter(f"SET TBLPROPERTIES ({pairs})")
        for key in properties.shown(self.spark, self.table).keys() - ours.keys():
            if re.fullmatch(rf"{re.escape(PROPERTY)}\.\d+", key):
                self._alter(f"UNSET TBLPROPERTIES ('{key}')")

    def _with_nulls(self, rows: DataFrame, names: list[str]) -> DataFrame:
        nulls = (F.lit(None).cast(self.columns[name].dataType).alias(name) for name in names)
        return rows.select("*", *nulls)

    def _alter(self, change: str) -> None:
        self.spark.sql(f"ALTER TABLE {self.table} {change}")

    def _misfit(self, why: str) -> InputError:
        return InputError(
            f"The result does not fit the table {self.table}: {why}. Replacing the table would "
            "lose its partitioning or sort order. Drop it, or choose another --out."
        )


def _iceberg_type(field: StructField) -> str:
    return re.sub(r"\b(tiny|small)int\b", "int", field.dataType.simpleString())
