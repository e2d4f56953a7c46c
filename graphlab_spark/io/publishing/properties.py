"""Keeps a manifest in the properties of a table, and reads it back whole.

Spark hides any property that mentions a URL, a token, a secret or a password, and an old Hive
metastore holds only 4,000 characters in each.
"""

import json
import re
from typing import Any

from pyspark.sql import SparkSession

from graphlab_spark.files import is_connect, literal
from graphlab_spark.io import manifests
from graphlab_spark.io.manifests import Manifest

PROPERTY = "graphlab.manifest"
_LONGEST = 4000
_LONGEST_IN_COMMIT = 2500  # Iceberg copies a commit's whole summary into one Hive property.
_REDACTED = "*********(redacted)"
_ESSENTIAL = {"format_version", "command", "versions", "run", "digest", "graph", "rows", "parts"}


def of_manifest(manifest: Manifest, provider: str | None) -> dict[str, str]:
    """The property is always JSON. If it must be shortened, numbered parts hold the whole."""
    text = _encoded(manifest)
    if len(text) <= _LONGEST or provider == "delta":  # Delta keeps properties in its own log.
        return {PROPERTY: text}
    parts = [text[start : start + _LONGEST] for start in range(0, len(text), _LONGEST)]
    return {PROPERTY: _shortened(manifest | {"parts": len(parts)}, _LONGEST)} | {
        f"{PROPERTY}.{number}": part for number, part in enumerate(parts)
    }


def commit_option(manifest: Manifest) -> dict[str, str]:
    """The option that makes the gist of a manifest part of Iceberg's commit of its rows."""
    return {f"snapshot-property.{PROPERTY}": _shortened(manifest, _LONGEST_IN_COMMIT)}


def read_manifest(spark: SparkSession, table: str) -> Manifest | None:
    """The manifest of a table, or None if we did not write it. `table` is quoted."""
    kind = provider(spark, table)
    if kind == "iceberg":  # Its catalog caches a table, and would miss another run's commit.
        spark.sql(f"REFRESH TABLE {table}")
    stored = {k: v for k, v in shown(spark, table).items() if k.startswith(PROPERTY)}
    if not stored:
        return None
    if _REDACTED in stored.values():
        stored = _unredacted(spark, table, kind)
    manifest = manifests.parse(stored.get(PROPERTY, ""))
    if manifest and "parts" in manifest:
        parts = (stored.get(f"{PROPERTY}.{number}", "") for number in range(manifest["parts"]))
        manifest = manifests.parse("".join(parts))
    if manifest is None:
        raise manifests.Unreadable(f"The property {PROPERTY} of {table} cannot be read")
    # A run may have died after it committed its rows, and before it set the property.
    committed = _of_current_snapshot(spark, table) if kind == "iceberg" else None
    return committed if committed and committed.get("run") != manifest.get("run") else manifest


def shown(spark: SparkSession, table: str) -> dict[str, str]:
    return {row.key: row.value for row in spark.sql(f"SHOW TBLPROPERTIES {table}").collect()}


def provider(spark: SparkSession, table: str) -> str | None:
    details = spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()
    return next((row[1].lower() for row in reversed(details) if row[0] == "Provider"), None)


def _encoded(manifest: Manifest) -> str:
    """JSON may spell any letter as an escape, which Spark's redaction and SQL then leave alone."""
    return re.sub(
        r"(?i)url|secret|password|token|access\.?key|['$]",
        lambda word: f"{word[0][:-1]}\\u{ord(word[0][-1]):04x}",
        json.dumps(manifest, separators=(",", ":"), default=str),
    )


def _shortened(manifest: Manifest, length: int) -> str:
    """Without its longest entries."""
    graph = manifest.get("graph", {})
    kept = manifest | {"graph": {k: v for k, v in graph.items() if isinstance(v, int | float)}}
    spare = sorted(kept.keys() - _ESSENTIAL, key=lambda key: len(_encoded({key: kept[key]})))
    while spare and len(_encoded(kept)) > length:
        del kept[spare.pop()]
    return _encoded(kept)


def _unredacted(spark: SparkSession, table: str, kind: str | None) -> dict[str, str]:
    if kind == "delta":
        return spark.sql(f"DESCRIBE DETAIL {table}").collect()[0].properties
    if kind == "iceberg":
        log = spark.table(f"{table}.metadata_log_entries").orderBy("timestamp")
        latest = spark.read.text(literal(log.tail(1)[0].file), wholetext=True)
        return json.loads(latest.collect()[0][0])["properties"]
    if is_connect(spark):
        return {}
    state: Any = spark._jsparkSession.sessionState()
    name = state.sqlParser().parseTableIdentifier(table.removeprefix("`spark_catalog`."))
    found = state.catalog().getTableMetadata(name).properties()
    keys = (key for key in shown(spark, table) if key.startswith(PROPERTY))
    return {key: found.apply(key) for key in keys}


def _of_current_snapshot(spark: SparkSession, table: str) -> Manifest | None:
    rows = spark.sql(
        f"SELECT summary['{PROPERTY}'] FROM {table}.snapshots "
        f"WHERE snapshot_id = (SELECT snapshot_id FROM {table}.refs WHERE name = 'main')"
    ).collect()
    return manifests.parse(rows[0][0] or "") if rows else None
