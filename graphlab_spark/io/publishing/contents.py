"""Lists a result's files for its manifest, and checks a result against its manifest."""

import hashlib
import json
from typing import Any

from pyspark.sql import DataFrame

from graphlab_spark.errors import examples
from graphlab_spark.files import Files
from graphlab_spark.io.manifests import Manifest

# The manifest names this many files. Its count and checksum cover them all.
_NAMED = 200


def inventory(files: Files, directory: str) -> dict[str, Any]:
    """The manifest's entry `files`."""
    return _summary(_sizes(files, directory))


def damaged_files(files: Files, directory: str, manifest: Manifest) -> str | None:
    """How a directory differs from its manifest. Before 0.4, a manifest listed no files."""
    if not (listed := manifest.get("files")):
        return None
    sizes = _sizes(files, directory)
    found = _summary(sizes)
    if found["checksum"] == listed["checksum"]:
        return None
    if missing := [name for name in listed["sizes"] if name not in sizes]:
        return f"files are missing, such as {examples(missing)}"
    if changed := [name for name, size in listed["sizes"].items() if sizes[name] != size]:
        return f"files have changed, such as {examples(changed)}"
    if listed["count"] <= _NAMED:
        added = (name for name in sizes if name not in listed["sizes"])
        return f"files were added, such as {examples(added)}"
    return (
        f"its {found['count']:,} files of {found['bytes']:,} bytes are not the "
        f"{listed['count']:,} of {listed['bytes']:,} bytes that were written"
    )


def damaged_rows(rows: DataFrame, manifest: Manifest) -> str | None:
    """How the number of rows differs from the manifest's."""
    expected = manifest.get("rows", {}).get("")
    if expected is None and manifest["command"] in ("classify", "embed") and "status" in manifest:
        expected = sum(manifest["status"].values())  # Before 0.4, nothing else counted the rows.
    if expected is None or (found := rows.count()) == expected:
        return None
    return f"it has {found:,} rows, but {expected:,} were written"


def _sizes(files: Files, directory: str) -> dict[str, int]:
    """The files that Parquet readers read: they skip names that start with . or _."""
    return {
        file.name: file.size
        for file in sorted(files.walk(directory))
        if not any(part.startswith((".", "_")) for part in file.name.split("/"))
    }


def _summary(sizes: dict[str, int]) -> dict[str, Any]:
    return {
        "count": len(sizes),
        "bytes": sum(sizes.values()),
        "checksum": hashlib.sha256(json.dumps(sizes).encode()).hexdigest()[:32],
        "sizes": dict(list(sizes.items())[:_NAMED]),
    }
