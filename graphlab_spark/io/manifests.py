"""The manifest, which is the JSON record of a result, and the SQL names of tables."""

import json
import re
from contextlib import suppress
from typing import Any

from graphlab_spark.errors import GraphLabError
from graphlab_spark.files import Files

MANIFEST = "_manifest.json"
REPORT = "_report.html"
TABLE_PREFIX = "table:"

Manifest = dict[str, Any]


class Unreadable(GraphLabError):
    """There is a manifest, but it is damaged or hidden from us."""


def as_json(manifest: Manifest) -> str:
    return json.dumps(manifest, indent=2, ensure_ascii=False, default=str)


def in_directory(files: Files, directory: str) -> Manifest | None:
    path = f"{directory}/{MANIFEST}"
    return parse(files.read(path)) if files.exists(path) else None


def in_backticks(name: str) -> str:
    """Any text as one name in Spark SQL."""
    return f"`{name.replace('`', '``')}`"


def quoted_table(name: str) -> str:
    """The SQL name for "table:db.name", with each of its parts in backticks."""
    parts = re.findall(r"`((?:[^`]|``)+)`|([^.]+)", name.removeprefix(TABLE_PREFIX))
    return ".".join(f"`{quoted}`" if quoted else in_backticks(plain) for quoted, plain in parts)


def delta_table(path: str) -> str:
    """The name of the Delta table in a directory."""
    return f"delta.{in_backticks(path)}"


def parse(text: str | bytes) -> Manifest | None:
    """None if the text is no manifest of ours."""
    with suppress(ValueError, KeyError, TypeError):
        manifest = json.loads(text)
        if "graphlab-spark" in manifest["versions"]:
            return manifest
    return None
