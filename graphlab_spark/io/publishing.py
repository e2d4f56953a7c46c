"""Puts a finished result in place, so that a reader never finds part of one."""

import json
import uuid
from typing import Any

from pyspark.sql import SparkSession

from graphlab_spark.errors import InputError
from graphlab_spark.files import files_of

MANIFEST = "_manifest.json"


class Publication:
    def __init__(self, spark: SparkSession, out: str, overwrite: bool) -> None:
        self.files = files_of(spark)
        self.path = self.files.resolve(out)
        parent, _, name = self.path.rpartition("/")
        self.staging = f"{parent}/_{name}.{uuid.uuid4().hex[:8]}/new"
        if self.files.exists(self.path) and not (
            overwrite and self.files.exists(f"{self.path}/{MANIFEST}")
        ):
            raise InputError(
                f"{out} already exists. Give --overwrite to replace an earlier result."
            )

    def commit(self, manifest: dict[str, Any]) -> None:
        self.files.write(f"{self.staging}/{MANIFEST}", json.dumps(manifest, indent=2).encode())
        self.files.delete(self.path)
        self.files.rename(self.staging, self.path)

    def close(self) -> None:
        self.files.delete(self.staging.removesuffix("/new"))
