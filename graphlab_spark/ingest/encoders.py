"""Checks the rows of an input and turns them into chunks, in the task that reads them."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.graph import ids
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.ingest.labels import NAMED
from graphlab_spark.ingest.statistics import LEFT_OUT, InputStats
from graphlab_spark.kernels import Array, kernel, uint64
from graphlab_spark.kernels.arrays import mix, mix_all, starts

_CHUNK_BYTES = 8 << 20
Columns = dict[str, pa.Array]


@dataclass(frozen=True)
class Encoder(ABC):
    """Checks batches of rows, and yields them as chunks. It returns their statistics."""

    scheme: IdScheme
    names: dict[str, str] = field(default_factory=dict)  # the user's name for each column
    encoding_flag: str | None = field(default=None, kw_only=True)  # if it came from a text file

    @property
    @abstractmethod
    def schema(self) -> pa.Schema:
        """Of the chunks."""

    @abstractmethod
    def prepare(self, columns: Columns, stats: InputStats) -> pa.Table: ...

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Generator[pa.Table, None, InputStats]:
        stats = InputStats()
        for columns in _gathered(batches):
            if self.encoding_flag:
                self._check_encoding(columns, stats)
            chunk = self.prepare(columns, stats).combine_chunks()
            stats.rows += len(chunk)
            stats.bytes += chunk.nbytes
            if len(chunk) and stats.is_clean:
                stats.fingerprint += int(_row_hashes(chunk, stats).sum())
                yield chunk
        return stats

    def keys(self, columns: Columns, name: str, type_name: str, stats: InputStats) -> pa.Array:
        values, types = columns[name], columns.get(type_name)

        def row(at: int) -> str:
            return "(" + ", ".join(repr(column[at].as_py()) for column in columns.values()) + ")"

        way_out = "such as the row(s) {examples}. Fix them, or leave them out with --where."
        stats.record_bad_rows(
            f"{{count}} null or blank id(s) in {self.named(name)}, {way_out}", _blank(values), row
        )
        if types is not None:
            bad = pc.or_(_blank(types), pc.match_substring(types, ids.SEPARATOR))
            stats.record_bad_rows(f"{{count}} null or blank node type(s), {way_out}", bad, row)
        if pa.types.is_floating(values.type):
            values = self._whole_numbers(values, name, stats)
        elif pa.types.is_binary(self.scheme.id_type) != pa.types.is_binary(values.type):
            values = self._uuids(values, name, stats)
        return self.scheme.keys(values, types)

    def _whole_numbers(self, values: pa.Array, name: str, stats: InputStats) -> pa.Array:
        """pandas makes floats of integers in a join. A large one may have lost digits by that."""
        numbers = values.to_numpy(zero_copy_only=False)
        limit = 2 ** (np.finfo(numbers.dtype).nmant + 1)
        is_exact = (np.abs(numbers) < limit) & (numbers == np.floor(numbers))
        stats.record_bad_rows(
            f"{{count}} id(s) in {self.named(name)} that are floats but not whole numbers below "
            f"{limit:,}, such as {{examples}}. A larger float has lost digits: keep the ids as "
            "integers or text from where they are made.",
            ~is_exact & ~np.isnan(numbers),
            partial(_quoted, values),
        )
        return pa.array(np.where(is_exact, numbers, 0).astype(np.int64))

    def _uuids(self, values: pa.Array, name: str, stats: InputStats) -> pa.Array:
        """Text can name a graph's binary ids, as a UUID is written. No other mixture can."""
        text = values if _is_text(values) else pa.array(["?"] * len(values), pa.large_string())
        digits = pc.utf8_lower(pc.replace_substring(text, "-", ""))
        stats.record_bad_rows(
            f"{{count}} id(s) in {self.named(name)} that cannot be the graph's, which are "
            f"{self.scheme.id_type}, such as {{examples}}. Give both tables one type of id.",
            pc.invert(pc.match_substring_regex(digits, "^([0-9a-f]{2})+$")).fill_null(False),
            partial(_quoted, values),
        )
        return digits if stats.is_clean else pa.nulls(len(values), self.scheme.key_type)

    def _check_encoding(self, columns: Columns, stats: InputStats) -> None:
        """Spark puts U+FFFD for bytes that it cannot decode, which would merge ids."""
        for column in columns.values():
            text = column.flatten() if pa.types.is_list(column.type) else column
            if (
                _is_text(text)
                and np.frombuffer(text.buffers()[2] or b"", np.uint8).max(initial=0) > 127
            ):
                stats.record_bad_rows(
                    f"{{count}} value(s) in another encoding, such as {{examples}}. Give "
                    f"{self.encoding_flag}.",
                    pc.match_substring(text, "\ufffd").fill_null(False),
                    partial(_quoted, text),
                )

    def named(self, name: str) -> str:
        return f"column {self.names.get(name, name)!r}"


@dataclass(frozen=True)
class EdgeEncoder(Encoder):
    """Encodes edges as the keys of their two ends, and perhaps a weight."""

    weighted: bool = False

    @property
    def schema(self) -> pa.Schema:
        ends = [(end, self.scheme.key_type) for end in ("src", "dst")]
        return pa.schema(ends + [("weight", pa.float64())] * self.weighted)

    def prepare(self, columns: Columns, stats: InputStats) -> pa.Table:
        out = [self.keys(columns, end, f"{end}_type", stats) for end in ("src", "dst")]
        if not self.scheme.typed:
            stats.half_floats += _half_floats(columns["src"], columns["dst"])
        if self.weighted:
            src, dst, given = columns["src"], columns["dst"], columns["weight"]
            weights = as_numbers(given)
            stats.record_bad_rows(
                f"{{count}} negative, missing or non-finite weight(s) in {self.named('weight')}, "
                "such as {examples}. Fix those rows, or give --unweighted to count every edge as 1."
                + " For decimal commas, give --decimal comma."
                * pa.types.is_large_string(given.type),
                ~(np.isfinite(weights) & (weights >= 0)),
                lambda at: f"{src[at]}-{dst[at]}: {given[at].as_py()!r}",
            )
            stats.see_largest("weight", float(weights.max(initial=0)))
            out.append(weights)
        return pa.table(out, schema=self.schema)


@dataclass(frozen=True)
class NodeEncoder(Encoder):
    """For a table with a row for each of some nodes. Subclasses add its other columns."""

    # The table adds nodes to the graph. Otherwise, ids that are not in the graph are left out.
    adds_nodes: bool = False

    @property
    def fields(self) -> list[tuple[str, pa.DataType]]:
        return []

    def values(self, columns: Columns, stats: InputStats) -> list[pa.Array]:
        return []

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([("key", self.scheme.key_type), *self.fields])

    def prepare(self, columns: Columns, stats: InputStats) -> pa.Table:
        kind = columns["id"].type
        if self.scheme.key_type == pa.int64() and not (ids.is_number(kind) or kind == pa.binary()):
            columns = self._with_integer_ids(columns, stats)
        keys = self.keys(columns, "id", "type", stats)
        return pa.table([keys, *self.values(columns, stats)], schema=self.schema)

    def _with_integer_ids(self, columns: Columns, stats: InputStats) -> Columns:
        """Text ids are matched with a graph's integers, unless that would merge spellings."""
        given = columns["id"].cast(pa.large_string())
        if pa.types.is_floating(self.scheme.id_type):
            given = pc.replace_substring_regex(given, r"\.0$", "")
        unusable = pc.invert(pc.or_kleene(_is_int64(given), _blank(given)))
        respelled = pc.match_substring_regex(given, r"^\s*[-+]?0*\d{1,18}(\.0*)?\s*$")
        show = partial(_quoted, given)

        stats.record_bad_rows(
            f"text ids, but the graph's are integers ({self.scheme.id_type}), and {{count}} cannot "
            "be read as one unchanged, such as {examples}. Give both tables one type of id.",
            unusable if self.adds_nodes else pc.and_kleene(unusable, respelled),
            show,
        )
        stats.record_bad_rows(LEFT_OUT, unusable, show)
        columns = columns | {"id": pc.if_else(_blank(given), None, given)}
        return _where(columns, pc.invert(unusable))


@dataclass(frozen=True)
class LabelEncoder(NodeEncoder):
    """Encodes labels. Rows with a blank label are left out."""

    label_type: pa.DataType = field(default_factory=pa.int64)
    is_named: bool = False  # The user said which column has the labels.

    @property
    def schema(self) -> pa.Schema:
        return super().schema.with_metadata({NAMED: b"yes"} if self.is_named else {})

    @property
    def fields(self) -> list[tuple[str, pa.DataType]]:
        return [("label", self.label_type)]

    def values(self, columns: Columns, stats: InputStats) -> list[pa.Array]:
        stats.see_classes(columns["label"].unique().to_pylist())
        return [columns["label"].cast(self.label_type)]

    def prepare(self, columns: Columns, stats: InputStats) -> pa.Table:
        return super().prepare(_where(columns, pc.invert(_blank(columns["label"]))), stats)


def _is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string())


def _half_floats(src: pa.Array, dst: pa.Array) -> int:
    """The number of rows if all have one end written like 7.0 and the other like 7, or else 0."""
    if _is_text(src) and _is_text(dst):
        for floats, integers in ((src, dst), (dst, src)):
            checks = (floats[:1], r"\.0"), (floats, r"\.0"), (integers, "")
            if all(
                pc.all(pc.match_substring_regex(c, rf"^-?\d+{end}$")).as_py() for c, end in checks
            ):
                return len(src)
    return 0


def _quoted(values: pa.Array, at: int) -> str:
    return repr(values[at].as_py())


def _where(columns: Columns, keep: pa.Array) -> Columns:
    return {name: column.filter(keep) for name, column in columns.items()}


def as_numbers(values: pa.Array) -> Array:
    """As float64, with NaN for what is null or no number."""
    if _is_text(values):
        try:
            values = pc.utf8_trim_whitespace(values).cast(pa.float64())
        except pa.ArrowInvalid:
            import pandas as pd

            return pd.to_numeric(values.to_pandas(), errors="coerce").to_numpy(np.float64)
    return values.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _is_int64(text: pa.Array) -> pa.Array:
    """Whether text is the usual spelling of a 64-bit integer."""
    digits = pc.utf8_ltrim(text, "-")
    fits = pc.or_(pc.less(pc.binary_length(digits), 19), pc.less_equal(digits, str(2**63 - 1)))
    return pc.and_(pc.match_substring_regex(text, r"^(0|-?[1-9]\d{0,18})$"), fits)


def _blank(values: pa.Array) -> pa.Array:
    if pa.types.is_large_string(values.type):
        empty = pc.equal(pc.binary_length(values), 0)
        return pc.or_(empty, pc.utf8_is_space(values)).fill_null(True)
    if pa.types.is_binary(values.type):
        return pc.equal(pc.binary_length(values), 0).fill_null(True)
    return values.is_null(nan_is_null=True)


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[Columns]:
    """Spark's small batches, joined into a few MiB."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= _CHUNK_BYTES:
            yield _columns(held)
            held, size = [], 0
    if held:
        yield _columns(held)


def _columns(batches: list[pa.RecordBatch]) -> Columns:
    table = pa.Table.from_batches(batches)
    return {name: with_large_strings(table[name]).combine_chunks() for name in table.column_names}


def with_large_strings(values: pa.Array) -> pa.Array:
    return values.cast(pa.large_string()) if values.type == pa.string() else values


def _row_hashes(chunk: pa.Table, stats: InputStats) -> Array:
    combined = np.zeros(len(chunk), np.uint64)
    for name, column in zip(chunk.column_names, chunk.columns, strict=True):
        hashed = _hashes(column.chunk(0))
        if name in ("key", "src", "dst"):
            stats.see_keys(hashed)
        combined = mix_all(combined + hashed)
    return combined


def _hashes(values: pa.Array) -> Array:
    if pa.types.is_list(values.type):
        bounds = starts(pc.list_value_length(values).fill_null(0).to_numpy())
        return _hash_lists(bounds, _hashes(values.flatten()))
    if pa.types.is_floating(values.type):
        return mix_all(values.to_numpy(zero_copy_only=False).astype(np.float64).view(np.uint64))
    return ids.hashes(values.cast(pa.large_string() if _is_text(values) else pa.int64()))


@kernel
def _hash_lists(bounds: Array, hashes: Array) -> Array:
    totals = np.zeros(len(bounds) - 1, np.uint64)
    for i in range(len(totals)):
        for place in range(bounds[i + 1] - bounds[i]):
            totals[i] += mix(hashes[bounds[i] + place] + uint64(place))
    return totals
