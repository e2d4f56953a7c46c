"""Finds the manifest of something that we wrote."""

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


def quoted_table(name: str) -> str:
    """Each part of a dotted name in backticks, so that it stays a name in SQL."""
    parts = re.findall(r"`((?:[^`]|``)+)`|([^.]+)", name)
    return ".".join(f"`{quoted or plain.replace('`', '``')}`" for quoted, plain in parts)


def delta_table(path: str) -> str:
    """The name of the Delta table in a directory."""
    return f"delta.`{path.replace('`', '``')}`"


def parse(text: str | bytes) -> Manifest | None:
    """None if the text is no manifest of ours."""
    with suppress(ValueError, KeyError, TypeError):
        manifest = json.loads(text)
        if "graphlab-spark" in manifest["versions"]:
            return manifest
    return None
