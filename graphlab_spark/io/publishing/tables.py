"""Publishes a result as a catalog table or a Delta directory. All rows change in one commit."""

import os
import uuid
from collections.abc import Iterable

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from graphlab_spark.engine.spark.session import setting
from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.errors import GraphLabError, InputError, without_credentials
from graphlab_spark.files import open_path
from graphlab_spark.io import listing, manifests
from graphlab_spark.io.manifests import TABLE_PREFIX, Manifest, quoted_table
from graphlab_spark.io.publishing import contents, properties
from graphlab_spark.io.publishing.destination import Destination, Report, tag
from graphlab_spark.io.publishing.lease import Lease
from graphlab_spark.io.publishing.replacing import Replacement


class TablePublication(Destination):
    """Publishes a result as a table."""

    def __init__(self, spark: SparkSession, out: str, provider: str | None) -> None:
        super().__init__(spark)
        self.shown, self._provider = without_credentials(out), provider
        self._given = out.removeprefix(TABLE_PREFIX)
        self._earlier: Manifest | None = None
        self._lease: Lease | None = None
        self._path: str | None = None
        if out.startswith(TABLE_PREFIX):
            self._table, self.name = quoted_table(out), _full_name(spark, out)
        elif provider == "delta":
            self._path = open_path(spark, out)[1]
            self._table = self.name = manifests.delta_table(self._path)
            if listing.holds_data(spark, self._path) and not self._exists():
                raise InputError(
                    f"{self.shown} already exists, and is no Delta table. Choose another --out."
                )
        else:
            raise InputError(
                "An Iceberg table lives in a catalog. Give --out table:catalog.db.name."
            )

    def existing(self, inputs: Iterable[str]) -> Manifest | None:
        if not self._exists():
            return None
        try:
            self._earlier = properties.read_manifest(self.spark, self._table)
        except manifests.Unreadable as error:
            raise InputError(f"{error}. Drop the table, or choose another --out.") from None
        if self._earlier is None:
            raise InputError(
                f"{self.shown} already exists, and graphlab-spark did not write it. It is never "
                "replaced: choose another --out."
            )
        if self._given.lower() in (path.removeprefix(TABLE_PREFIX).lower() for path in inputs):
            raise InputError(
                f"{self.shown} already exists, and is an input of this job. Choose another --out."
            )
        self._provider = provider = properties.provider(self.spark, self._table)
        if provider not in ("iceberg", "delta"):
            raise InputError(
                f"{self.shown} already exists, and a {provider} table cannot be replaced in one "
                "commit. Write to a new table, or to one with --out-format iceberg or delta."
            )
        return self._earlier

    def damage(self, manifest: Manifest) -> str | None:
        return contents.damaged_rows(self.rows(), manifest)

    def stage(self, workspace: Workspace, work_dir: str | None) -> str:
        """Runs that share a work directory take turns. For others, `commit` has a check."""
        if workspace.is_visible:
            name = self.name
            if not (work_dir or self._path):  # The whole machine shares the temporary directory.
                name += f"{os.getuid()} {setting(self.spark, 'spark.sql.warehouse.dir')}"
            directory = f"{workspace.root.rpartition('/')[0]}/.graphlab-lease-{tag(name)}"
            self._lease = Lease(workspace.files, directory, self.shown)
        return super().stage(workspace, work_dir)

    def resume_directory(self, work_dir: str | None) -> str | None:
        return super().resume_directory(work_dir) if self._lease else None

    def rows(self) -> DataFrame:
        return self.spark.table(self._table)

    def commit(self, schema: StructType | None, manifest: Manifest, report: Report) -> None:
        assert self.folder is not None
        rows = self.read(self.folder.path, schema)
        manifest |= {"run": uuid.uuid4().hex[:12], "columns": rows.columns}
        if damage := contents.damaged_rows(rows, manifest):
            raise GraphLabError(f"Nothing was published, as the new result is damaged: {damage}.")
        now = properties.read_manifest(self.spark, self._table) if self._exists() else None
        if _identity(now) != _identity(self._earlier):
            raise GraphLabError(
                f"Another run wrote {self.shown} meanwhile. This one wrote nothing."
            )
        if self._lease:
            self._lease.require_held()
        if self._earlier is None:
            self._create(rows, manifest)
        elif self._provider == "delta":
            Replacement(self._table, rows, manifest, self._earlier).in_delta()
        else:
            Replacement(self._table, rows, manifest, self._earlier).in_iceberg()
        if damage := self.damage(manifest):
            raise GraphLabError(f"{self.shown} was written, but {damage}. Run the job again.")

    def close(self) -> None:
        super().close()
        if self._lease:
            self._lease.end()

    def _exists(self) -> bool:
        if self._path:
            return listing.exists(self.spark, f"{self._path}/_delta_log")
        return self.spark.catalog.tableExists(self._table)

    def _create(self, rows: DataFrame, manifest: Manifest) -> None:
        is_delta = not _is_catalog(self.spark, self._given.partition(".")[0]) and "Delta" in (
            setting(self.spark, "spark.sql.catalog.spark_catalog") or ""
        )
        writer = rows.writeTo(self._table)
        if provider := self._provider or ("delta" if is_delta else None):
            writer = writer.using(provider)
        for key, value in properties.of_manifest(manifest, provider).items():
            writer = writer.tableProperty(key, value)
        writer.create()


def _identity(manifest: Manifest | None) -> object:
    return manifest and (manifest.get("run") or manifest.get("finished"))


def _is_catalog(spark: SparkSession, name: str) -> bool:
    return bool(setting(spark, f"spark.sql.catalog.{name}"))


def _full_name(spark: SparkSession, out: str) -> str:
    """The same for every way to spell the name of one table."""
    parts = quoted_table(out).lower().strip("`").split("`.`")
    if len(parts) == 1:
        parts.insert(0, spark.catalog.currentDatabase())
    if len(parts) == 2 and not _is_catalog(spark, parts[0]):
        parts.insert(0, spark.catalog.currentCatalog())
    return ".".join(parts).lower()
