"""Finds the manifest of something that we wrote."""

import json
import re
from contextlib import suppress
from typing import Any

from pyspark.sql import SparkSession

from graphlab_spark.files import Files

MANIFEST = "_manifest.json"
REPORT = "_report.html"
TABLE_PREFIX = "table:"
TABLE_PROPERTY = "graphlab.manifest"

Manifest = dict[str, Any]


def as_json(manifest: Manifest, indent: int | None = 2) -> str:
    return json.dumps(manifest, indent=indent, ensure_ascii=False, default=str)


def in_directory(files: Files, directory: str) -> Manifest | None:
    path = f"{directory}/{MANIFEST}"
    return _ours(files.read(path)) if files.exists(path) else None


def in_table(spark: SparkSession, name: str) -> Manifest | None:
    properties = spark.sql(f"SHOW TBLPROPERTIES {quoted_table(name)}").collect()
    return next((_ours(row.value) for row in properties if row.key == TABLE_PROPERTY), None)


def quoted_table(name: str) -> str:
    """Each part of a dotted name in backticks, so that it stays a name in SQL."""
    parts = re.findall(r"`((?:[^`]|``)+)`|([^.]+)", name)
    return ".".join(f"`{quoted or plain.replace('`', '``')}`" for quoted, plain in parts)


def delta_table(path: str) -> str:
    """The name of the Delta table in a directory."""
    return f"delta.`{path.replace('`', '``')}`"


def _ours(text: str | bytes) -> Manifest | None:
    with suppress(ValueError, KeyError, TypeError):
        manifest = json.loads(text)
        if "graphlab-spark" in manifest["versions"]:
            return manifest
    return None
