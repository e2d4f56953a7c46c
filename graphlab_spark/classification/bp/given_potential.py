"""Reads the potential that a user gives."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from graphlab_spark.classification.shared.problem import class_number
from graphlab_spark.errors import InputError
from graphlab_spark.kernels import Array

_FORMS = (
    "The potential must be a square matrix of numbers, none negative and not all 0: rows in the "
    'classes\' sorted order, as [[9, 1], [1, 9]], or by name, as {"a": {"a": 9, "b": 1}, "b": ...}.'
)


def parse_potential(given: Any) -> Any:
    """From a matrix, a mapping, or JSON as text or in a local file, to plain lists or dicts."""
    try:
        if isinstance(given, os.PathLike) or (
            isinstance(given, str) and given.strip()[:1] not in "[{"
        ):
            given = Path(given).read_bytes()
        given = json.loads(given) if isinstance(given, str | bytes) else given
        names = list(given) if isinstance(given, dict) else None
        matrix = np.array([[given[a][b] for b in names] for a in names] if names else given, float)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"Could not read --potential: {error}. {_FORMS}") from None
    is_square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] > 1
    if not (is_square and np.isfinite(matrix).all() and matrix.min() >= 0 and matrix.any()):
        raise InputError(_FORMS)
    if names is None:
        return matrix.tolist()
    spelled = list(map(str, names))
    return {
        a: dict(zip(spelled, row, strict=True))
        for a, row in zip(spelled, matrix.tolist(), strict=True)
    }


def potential_matrix(parsed: Any, classes: list[Any], directed: bool) -> Array:
    if len(parsed) != len(classes):
        raise InputError(
            f"The potential has {len(parsed)} rows, but there are {len(classes)} classes: "
            f"{classes[:12]}. Give it a row and a column for each."
        )
    if isinstance(parsed, dict):
        names = sorted(parsed, key=lambda name: class_number(name, classes))
        parsed = [[parsed[a][b] for b in names] for a in names]
    matrix = np.array(parsed)
    if not directed and not np.allclose(matrix, matrix.T, atol=0):
        raise InputError(
            "The potential is not symmetric, but an undirected edge has no first end. "
            "Give --directed, or a symmetric --potential."
        )
    return matrix
