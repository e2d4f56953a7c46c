"""A graph's features as a tall matrix."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.engine import Blocks, Engine, Footprint, Size
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.building import degrees_of
from graphlab_spark.ingest.features import SPARSE_FORMS
from graphlab_spark.ingest.text import HASHED_COLUMNS
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import mix_all, starts
from graphlab_spark.linalg.scales import LargeColumns, SoftClip, shortened, usual_length
from graphlab_spark.linalg.svd import right_vectors
from graphlab_spark.linalg.tall import Tall, row_norms, summed, times

# Of sparse columns, this many of the commonest are kept.
MAX_COLUMNS = 1 << 16
_DENSE_SHARE = 0.3
_FEWEST_ADDED = 5
_SAMPLE_VALUES, _FEWEST_SAMPLED, _MOST_SAMPLED = 1 << 18, 200, 4000


@dataclass(frozen=True)
class Features:
    """The features, scaled so that sparse rows have length 1, and dense rows that on average."""

    engine: Engine
    rows: Blocks[Tall]  # zeros where a node has none
    present: Blocks[Array]
    width: int
    row_bytes: float

    def reduced(self, rank: int, seed: int) -> tuple[Blocks[Array], Array]:
        """U Σ and Σ, with no more columns than the features have."""
        rank = min(rank, self.width)
        values, vectors = right_vectors(self.engine, self.rows, self.width, rank, seed)
        return self.engine.map(times, self.rows, vectors), values


def feature_footprint(size: Size) -> Footprint:
    columns = min(size.feature_columns, MAX_COLUMNS)
    return Footprint(
        per_node=3 * size.feature_bytes / max(size.nodes, 1), fixed=columns * 144 * 8 * 12
    )


def features_of(graph: BlockGraph, tf_idf: bool = False) -> Features | None:
    """Text always becomes TF-IDF; with `tf_idf`, other sparse features do too."""
    if graph.features is None:
        return None
    engine, given = graph.engine, graph.features
    with engine.journal.stage("features"):
        table = one_row_each(graph, graph.match(given.chunks, "features"), "features")
        if not given.chunks.width:
            raise InputError("Every row of the features is empty. Check --feature-columns.")
        sizes = engine.map(len, graph.keys)
        present = engine.map(_present, table, sizes)
        if given.form in SPARSE_FORMS:
            rows = engine.map(_sparse_rows, table, sizes, min(given.chunks.width, HASHED_COLUMNS))
            del table
            return _sparse(graph, rows, present, given.form == "text", tf_idf)
        rows = engine.map(
            dense_rows, table, sizes, given.chunks.width, np.nan if given.form == "columns" else 0
        )
        del table
        count = int(engine.total(engine.map(np.count_nonzero, present)))
        sample = _sample(graph, rows, present, count, given.chunks.width)
        if given.form == "columns":
            rows = _standardised(graph, rows, SoftClip.fit(sample), given.ignored_column)
        else:
            rows = _balanced(engine, rows, present, sample)
        rows = _to_unit_scale(engine, rows, count)
        return Features(engine, rows, present, given.chunks.width, 8 * given.chunks.width)


def one_row_each(graph: BlockGraph, table: Blocks[pa.Table], name: str) -> Blocks[pa.Table]:
    message = (
        f"The {name} repeat {{count}} id(s), such as {{examples}}. Keep one row for each node."
    )
    graph.refuse_rows(graph.engine.map(_repeats, table), message)
    return table


def _sparse(
    graph: BlockGraph, rows: Blocks[Tall], present: Blocks[Array], is_text: bool, tf_idf: bool
) -> Features:
    engine = graph.engine
    totals = summed(engine, engine.map(_column_counts, rows, present))
    counts, documents = totals[:-1], totals[-1]
    width = min(MAX_COLUMNS, max(int(np.count_nonzero(counts)), 1))
    kept = np.sort(np.argsort(-counts, kind="stable")[:width])
    if not is_text and counts.sum() > _DENSE_SHARE * documents * width:
        rows = engine.map(_densify, rows, kept)
        rows = _balanced(engine, rows, present, _sample(graph, rows, present, documents, width))
        rows = _to_unit_scale(engine, rows, documents)
    else:
        if not is_text:
            sample = _sample(graph, rows, present, documents, counts.sum() / documents)
            if rescale := _large_columns(engine, sample):
                rows = engine.map(rescale.__call__, rows)
        idf = np.log((1 + documents) / (1 + counts[kept])) + 1
        rows = engine.map(_weigh, rows, kept, idf if tf_idf or is_text else None, is_text)
    return Features(engine, rows, present, width, 12 * counts.sum() / documents + 8)


def _sample(
    graph: BlockGraph, rows: Blocks[Tall], present: Blocks[Array], count: int, row_values: float
) -> Tall:
    """The first rows in node order, which is random and much the same from night to night."""
    from scipy.sparse import vstack

    wanted = np.clip(_SAMPLE_VALUES / max(row_values, 1), _FEWEST_SAMPLED, _MOST_SAMPLED)
    engine, end = graph.engine, wanted * graph.node_count / max(count, 1)
    found = engine.collect(engine.map(_rows_before, rows, present, graph.positions(), end))
    early = [some for some in found if some is not None]
    return np.vstack(early) if isinstance(early[0], np.ndarray) else vstack(early, "csr")


def _rows_before(rows: Tall, present: Array, positions: Array, end: float) -> Tall | None:
    is_early = positions < end
    return rows[np.flatnonzero(present & is_early)] if is_early.any() else None


def _large_columns(engine: Engine, sample: Tall) -> LargeColumns | None:
    if rescale := LargeColumns.fit(sample):
        engine.journal.extend("features", rescaled_columns=len(rescale.columns))
    return rescale


def _balanced(
    engine: Engine, rows: Blocks[Array], present: Blocks[Array], sample: Array
) -> Blocks[Array]:
    """Scale down the columns and the rows that are so large that they would drown the others."""
    rescale = _large_columns(engine, sample)
    usual = usual_length(rescale(sample) if rescale else sample)
    return engine.map(_balance, rows, present, rescale, usual)


def _balance(rows: Array, present: Array, rescale: LargeColumns | None, usual: float) -> Array:
    return shortened(rescale(rows) * present[:, None] if rescale else rows, usual)


def dense_rows(table: pa.Table, size: int, width: int, fill: float = 0) -> Array:
    """The `values` of an aligned table, at their rows."""
    values = pc.list_flatten(table["values"]).to_numpy()
    out = np.full((size, width), fill, values.dtype)
    out[table["row"].to_numpy()[_lengths(table) > 0]] = values.reshape(-1, width)
    return out


def _repeats(table: pa.Table) -> Array:
    rows = table["row"].to_numpy()
    return np.unique(rows[1:][np.diff(rows) == 0])


def _lengths(table: pa.Table) -> Array:
    return pc.list_value_length(table["values"]).to_numpy()


def _present(table: pa.Table, size: int) -> Array:
    present = np.zeros(size, bool)
    present[table["row"].to_numpy()] = _lengths(table) > 0
    return present


def _standardised(
    graph: BlockGraph, rows: Blocks[Array], clip: SoftClip, ignored: int | None
) -> Blocks[Array]:
    """Give each column mean 0 and variance 1. Empty cells and unused columns become 0."""
    engine = graph.engine
    total, count = summed(engine, engine.map(_sums_and_counts, rows)).T
    graph.refuse_rows(
        engine.map(_totals_rows, rows, degrees_of(graph.links, graph.directed), total, count),
        "The features have a row that is the sum of all others and is in no edge: {examples}. "
        "Delete that totals row, or leave it out with --features-where.",
    )
    rows, count = engine.map(clip.__call__, rows), np.maximum(count, 1)
    # The columns are centred on their medians by now, so one pass loses no digits.
    mean, square = summed(engine, engine.map(_sums_and_squares, rows)).T / count
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    is_used = (spread > 1e-12 * np.abs(clip.centre) * (clip.log_unit == 0)) & (
        np.arange(len(mean)) != ignored
    )
    return engine.map(_standardise, rows, mean, np.where(is_used, spread, np.inf))


def _totals_rows(rows: Array, degrees: Array, total: Array, count: Array) -> Array:
    alone = np.flatnonzero(degrees == 0)
    values = rows[alone]
    is_sum = np.isclose(2 * values, total, rtol=1e-4, atol=0) & (values != 0)
    # In a column of flags, or of a few values, one node may hold half of the total by chance.
    is_telling = is_sum & (count >= _FEWEST_ADDED) & (values != 1)
    return alone[(is_sum | np.isnan(values) | (total == 0)).all(axis=1) & is_telling.any(axis=1)]


def _sums_and_counts(rows: Array) -> Array:
    return np.stack([np.nansum(rows, axis=0), (~np.isnan(rows)).sum(axis=0)], axis=1)


def _sums_and_squares(rows: Array) -> Array:
    return np.stack([np.nansum(rows, axis=0), np.nansum(rows**2, axis=0)], axis=1)


def _standardise(rows: Array, mean: Array, spread: Array) -> Array:
    return np.nan_to_num((rows - mean) / spread).astype(np.float32)


def _to_unit_scale(engine: Engine, rows: Blocks[Array], count: int) -> Blocks[Array]:
    mean_square = engine.total(engine.map(_sum_of_squares, rows)) / count
    return engine.map(np.divide, rows, np.float32(np.sqrt(mean_square) or 1))


def _sum_of_squares(rows: Array) -> float:
    return float(np.einsum("ij,ij->", rows, rows, dtype=np.float64))


def _sparse_rows(table: pa.Table, size: int, width: int) -> Tall:
    from scipy.sparse import csr_array

    counts = np.zeros(size, np.int64)
    counts[table["row"].to_numpy()] = _lengths(table)
    indices, values = (pc.list_flatten(table[name]).to_numpy() for name in ("indices", "values"))
    folded = np.where(indices < width, indices, (mix_all(indices) % width).astype(np.int64))
    rows = csr_array((values.copy(), folded.astype(np.int32), starts(counts)), (size, width))
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def _column_counts(rows: Tall, present: Array) -> Array:
    return np.append(np.bincount(rows.indices, minlength=rows.shape[1]), present.sum())


def _densify(rows: Tall, kept: Array) -> Array:
    return rows[:, kept].toarray()


def _weigh(rows: Tall, kept: Array, idf: Array | None, sublinear: bool) -> Tall:
    rows = rows[:, kept].astype(np.float64)
    rows.eliminate_zeros()
    if sublinear:
        rows.data = 1 + np.log(rows.data)
    if idf is not None:
        rows.data *= idf[rows.indices]
    rows.data /= np.repeat(row_norms(rows), np.diff(rows.indptr))
    return rows.astype(np.float32)
