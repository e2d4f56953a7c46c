"""Refuses labels whose values cannot be the classes that the user means."""

import re
import unicodedata
from collections import Counter
from typing import Any

import pyarrow as pa

from graphlab_spark.engine.journal import Journal
from graphlab_spark.errors import InputError, examples

NAMED = b"named"  # In the metadata of the labels' schema, if the user named their column.
_FEW_CLASSES = 12


def check_classes(counts: Counter[Any], schema: pa.Schema, nodes: int, journal: Journal) -> None:
    """`counts` has the number of rows with each label, in a graph of `nodes` nodes."""
    is_nearly_unique = len(counts) > max(_FEW_CLASSES, 0.8 * counts.total())
    if is_nearly_unique and NAMED not in (schema.metadata or {}):
        found = (
            f"The labels are nearly unique: {len(counts):,} values in {counts.total():,} rows, "
            f"such as {examples(sorted(counts))}."
        )
        # One example of each class is a fair start. A class for every other node is a name.
        if len(counts) > nodes / 2:
            raise InputError(f"{found} Name the column of classes with --label-column.")
        journal.warn(f"{found} If they are names, name the column of classes with --label-column.")
    _require_one_spelling(counts)


def _require_one_spelling(counts: Counter[Any]) -> None:
    spellings: dict[str, list[str]] = {}
    for label in sorted(label for label in counts if isinstance(label, str)):
        spellings.setdefault(_folded(label), []).append(label)
    if clashes := [alike for alike in spellings.values() if len(alike) > 1]:
        shown = "; ".join(
            " and ".join(f"{label!a} in {counts[label]:,} row(s)" for label in alike[:3])
            for alike in clashes[:3]
        )
        raise InputError(
            f"The labels spell {len(clashes):,} class(es) in more than one way: {shown}. Give each "
            "class one spelling, for instance with lower(trim(label)) and Unicode's NFC form. If "
            "they are different classes, rename one."
        )


def _folded(label: str) -> str:
    """Without what a reader would overlook: case, spacing, how accents are coded, a final .0"""
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", label).casefold())
    visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
    return re.sub(r"^(-?\d+)\.0$", r"\1", " ".join(visible.split()))
