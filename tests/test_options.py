"""Options are checked where users make them, and at no cost to workers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import graphlab_spark as gl
from graphlab_spark.options import Options, option


@dataclass(frozen=True, kw_only=True)
class Own(Options):
    inner: gl.Relational = option(None, "Another method.")
    start: np.ndarray | None = option(None, "Any class will do.")
    plain: int = 3


def test_values_become_plain_python():
    method = gl.Relational(max_iter=np.int32(5), tol=1)
    assert (type(method.max_iter), type(method.tol)) == (int, float)
    assert gl.Execution(work_dir=Path("a")).work_dir == "a"
    assert gl.Source("a", feature_columns=["x", "y,z"]).feature_columns == '"x","y,z"'


def test_a_users_group_may_hold_any_type():
    inner, start = gl.Relational(), np.zeros(2)
    own = Own(inner=inner, start=start, plain=4)
    assert own.inner is inner and own.start is start and own.plain == 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gl.Relational(max_iter=True), "max_iter must be a whole number, not True."),
        (lambda: gl.Relational(tol=True), "tol must be a number, not True."),
        (lambda: gl.Execution(blocks=5000), "blocks must be at most 4,096, not 5000."),
        (lambda: gl.Execution(transport="x"), "transport must be 'direct' or 'shuffle', not 'x'."),
        (lambda: gl.Source("a", header=1), "header must be true or false, not 1."),
        (lambda: Own(inner=1), "inner must be an instance of Relational, not 1."),
    ],
)
def test_a_bad_value_is_named(make, message):
    with pytest.raises(gl.InputError) as error:
        make()
    assert str(error.value) == message


def test_a_worker_makes_options_without_pydantic(spark):
    def task(_):
        from graphlab_spark import options
        from graphlab_spark.embedding import Spectral

        return Spectral(dim=7).dim, options._validator.cache_info().misses

    assert spark.sparkContext.parallelize([0], 1).map(task).collect() == [(7, 0)]
