"""Publishes a result as a catalog table or a Delta directory, in one commit."""

from collections.abc import Iterable

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from graphlab_spark.engine.session import setting
from graphlab_spark.errors import InputError, without_credentials
from graphlab_spark.files import open_path
from graphlab_spark.io import manifests
from graphlab_spark.io.destination import Destination, Report
from graphlab_spark.io.manifests import TABLE_PREFIX, TABLE_PROPERTY, Manifest, quoted_table


class TablePublication(Destination):
    def __init__(self, spark: SparkSession, out: str, provider: str | None) -> None:
        super().__init__(spark)
        self.shown, self._provider = without_credentials(out), provider
        self._given = out.removeprefix(TABLE_PREFIX)
        if out.startswith(TABLE_PREFIX):
            self.name = quoted_table(self._given)
            self._exists = spark.catalog.tableExists(self.name)
        elif provider == "delta":
            files, path = open_path(spark, out)
            self.name, self._exists = manifests.delta_table(path), bool(files.names(path))
            if self._exists and not files.exists(f"{path}/_delta_log"):
                raise InputError(
                    f"{self.shown} already exists, and is no Delta table. Choose another --out."
                )
        else:
            raise InputError(
                "An Iceberg table lives in a catalog. Give --out table:catalog.db.name."
            )

    def existing(self, inputs: Iterable[str]) -> Manifest | None:
        if not self._exists:
            return None
        manifest = manifests.in_table(self.spark, self.name)
        if manifest is None:
            raise InputError(
                f"{self.shown} already exists, and graphlab-spark did not write it. It is never "
                "replaced: choose another --out."
            )
        if self._given.lower() in (path.removeprefix(TABLE_PREFIX).lower() for path in inputs):
            raise InputError(
                f"{self.shown} already exists, and is an input of this job. Choose another --out."
            )
        details = self.spark.sql(f"DESCRIBE TABLE EXTENDED {self.name}").collect()
        provider = next((row[1].lower() for row in reversed(details) if row[0] == "Provider"), None)
        if provider not in ("iceberg", "delta"):
            raise InputError(
                f"{self.shown} already exists, and a {provider} table cannot be replaced in one "
                "commit. Write to a new table, or to one with --out-format iceberg or delta."
            )
        self._provider = provider
        return manifest

    def rows(self) -> DataFrame:
        return self.spark.table(self.name)

    def commit(self, schema: StructType | None, manifest: Manifest, report: Report) -> None:
        assert self.folder is not None
        rows = self.read(self.folder.path, schema)
        writer = rows.writeTo(self.name).tableProperty(
            TABLE_PROPERTY, manifests.as_json(manifest, None)
        )
        in_session_catalog = not setting(
            self.spark, f"spark.sql.catalog.{self._given.partition('.')[0]}"
        )
        is_delta = in_session_catalog and "Delta" in (
            setting(self.spark, "spark.sql.catalog.spark_catalog") or ""
        )
        if provider := self._provider or ("delta" if is_delta else None):
            writer = writer.using(provider)
        if self._exists:
            writer.createOrReplace()
        else:
            writer.create()
