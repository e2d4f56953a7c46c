"""The table that `classify` publishes, and the labels that it picks from the probabilities."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphlab_spark.classification.shared.problem import STATUSES, UNREACHED
from graphlab_spark.engine import LazyPieces, in_pieces, lists
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import starts


@dataclass(frozen=True)
class LabelTable:
    """The columns of the output, and how a block's results become its rows."""

    scheme: IdScheme
    classes: pa.Array
    multi_label: bool
    positive: int | None

    @property
    def schema(self) -> pa.Schema:
        kind, metadata = self.classes.type, {"classes": json.dumps(self.classes.to_pylist())}
        return pa.schema(
            [
                *self.scheme.fields,
                ("labels", pa.list_(kind)) if self.multi_label else ("label", kind),
                ("confidence", pa.float32()),
                pa.field("probabilities", pa.list_(pa.float32()), metadata=metadata),
                ("status", pa.string()),
                *[("score", pa.float32())] * (self.positive is not None),
            ]
        )

    def pieces(self, keys: pa.Array, scores: Array, statuses: Array, covered: Array) -> LazyPieces:
        spans = in_pieces(len(keys), 4 * len(self.classes) + 32)
        return LazyPieces(self._piece, (keys, scores, statuses, covered), spans)

    def _piece(
        self, keys: pa.Array, scores: Array, statuses: Array, covered: Array, span: slice
    ) -> pa.Table:
        scores, statuses = scores[span], statuses[span]
        best, unreached = _best_class(scores), statuses == UNREACHED
        if self.multi_label:
            chosen = chosen_labels(scores, statuses, True)
            offsets, names = starts(chosen.sum(axis=1)), self.classes.take(chosen.nonzero()[1])
            labels = pa.ListArray.from_arrays(offsets, names, mask=pa.array(unreached))
        else:
            labels = self.classes.take(pa.array(best, mask=unreached))
        confidence = pa.array(scores[np.arange(len(best)), best], mask=unreached | ~covered[span])
        columns = [labels, confidence, lists(scores), pa.array(STATUSES).take(statuses)]
        if self.positive is not None:
            columns.append(pa.array(scores[:, self.positive], mask=unreached))
        return pa.table([*self.scheme.columns(keys[span]), *columns], schema=self.schema)


def chosen_labels(scores: Array, statuses: Array, multi_label: bool) -> Array:
    """A node's best class, and with several labels all that are at least as likely as not."""
    chosen = (scores >= 0.5) & multi_label
    chosen[np.arange(len(scores)), _best_class(scores)] = True
    chosen[statuses == UNREACHED] = False
    return chosen


def _best_class(scores: Array) -> Array:
    """The likeliest class. A tie, to rounding, goes to the first class."""
    return (scores >= scores.max(axis=1, keepdims=True) * np.float32(1 - 1e-6)).argmax(axis=1)
