"""Checks the quotes of a line of text.

Spark's CSV parser accepts any line, and a quote that is never closed makes it swallow the fields or
the rows that follow.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter

import pyarrow as pa

from graphlab_spark.errors import InputError

_END = r"(?![\s\S])"
_LONGEST_ROW = 10_000  # lines
_BATCH = 4096


@dataclass(frozen=True)
class Dialect:
    """How fields are separated and quoted. Its patterns mean the same to Python and to Java."""

    delimiter: str
    quote: str = ""
    # What may stand before a quote in a quoted field, likeliest first.
    escapes: tuple[str, ...] = ()

    def regular(self, escape: str) -> str:
        """Matches a line as a CSV writer makes it, with quotes only around whole fields."""
        return self._line_of(f"{self._quoted(escape)}|{self._text(self.quote)}")

    def closed(self, escape: str) -> str:
        """Also allows quotes that are plainly text, as in `6" tall` or `"Heroes" again`."""
        return self._line_of(self._closed_field(escape))

    def has_quoted_field(self) -> str:
        return f"(?:^|{self._between}){self._quoted(self.quote)}"

    def after_fields(self, count: int) -> str:
        """Matches the first `count` fields of a line, each with the delimiter after it."""
        field = "|".join([*map(self._quoted, self.escapes), self._text()])
        return f"^(?:(?>{field}){self._between}){{{count}}}+"

    def has_more_than(self, count: int) -> str:
        """Matches a line with something in a field past the first `count`."""
        return rf"{self.after_fields(count)}[{self._between}\s{re.escape(self.quote)}]*+[\s\S]"

    def is_open(self, line: str) -> bool:
        """Whether the line ends inside a quoted field."""
        return bool(self.quote and self.quote in line and self._open.match(line)) and not (
            self.is_closed(line)
        )

    def is_closed(self, line: str) -> bool:
        return bool(self._closed.match(line))

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """The lines of each row. A line whose quote is not properly closed later stays alone."""
        held: list[str] = []
        for line in lines:
            if held:
                continued = self.quote + self.delimiter + line
                if self.is_closed(continued):
                    yield [*held, line]
                    held = []
                    continue
                if self.is_open(continued) and len(held) < _LONGEST_ROW:
                    held.append(line)
                    continue
                yield from ([one] for one in held)
            held = [line] if self.is_open(line) else []
            if not held:
                yield [line]
        yield from ([one] for one in held)

    @cached_property
    def _closed(self) -> re.Pattern[str]:
        return re.compile("|".join(map(self.closed, self.escapes)))

    @cached_property
    def _open(self) -> re.Pattern[str]:
        return re.compile(
            "|".join(
                f"(?:(?>{self._closed_field(escape)}){self._between})*+{self._opened(escape)}{_END}"
                for escape in self.escapes
            )
        )

    @property
    def _between(self) -> str:
        return re.escape(self.delimiter)

    @property
    def _padding(self) -> str:
        return "" if self.delimiter == " " else " *+"

    def _text(self, without: str = "") -> str:
        """As much as there is before the next delimiter."""
        other = f"[^{re.escape(self.delimiter[0] + without)}]"
        if len(self.delimiter) == 1:
            return f"{other}*+"
        return f"(?:{other}|(?!{self._between}){re.escape(self.delimiter[0])})*+"

    def _opened(self, escape: str) -> str:
        quote, mark = re.escape(self.quote), re.escape(escape)
        if escape == self.quote:
            return f"{self._padding}{quote}[^{quote}]*+(?:{quote}{quote}[^{quote}]*+)*+"
        return rf"{self._padding}{quote}(?:[^{quote}{mark}]++|{mark}[\s\S]?)*+"

    def _quoted(self, escape: str) -> str:
        closing = f"{re.escape(self.quote)}{self._padding}(?={self._between}|{_END})"
        return self._opened(escape) + closing

    def _closed_field(self, escape: str) -> str:
        quote = re.escape(self.quote)
        quotation = f"{self._padding}{quote}{self._text(self.quote)}{quote}(?!{quote})"
        return f"{self._quoted(escape)}|(?:{quotation}|(?!{self._padding}{quote})){self._text()}"

    def _line_of(self, field: str) -> str:
        return f"^(?>{field})(?:{self._between}(?>{field}))*+{_END}"


@dataclass(frozen=True)
class RowJoiner:
    """Joins the lines of rows that have a line break in a quoted field. It runs in a task."""

    dialect: Dialect
    width: int
    # From this many lines on, a row is refused if each of its lines could be a row by itself.
    refused_from: int | None
    refusal: str

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        pairs = (
            pair
            for batch in batches
            for pair in zip(_decoded(batch["line"]), batch["file"].to_pylist(), strict=True)
        )
        for file, its_pairs in groupby(pairs, itemgetter(1)):
            lines = (line for line, _ in its_pairs)
            rows = (row for row in self.dialect.rows(lines) if row[0].strip())
            while some := [self._joined(row, file) for row in islice(rows, _BATCH)]:
                yield pa.record_batch({"line": some, "file": [file] * len(some)})

    def _joined(self, lines: list[str], file: str) -> str:
        row = "\n".join(lines)
        if (
            self.refused_from
            and len(lines) >= self.refused_from
            and all(line.count(self.dialect.delimiter) == self.width - 1 for line in lines if line)
            and not re.match(self.dialect.has_more_than(self.width), row)  # That has its own error.
        ):
            raise InputError(f"{self.refusal} The line, in {file}: {lines[0][:200]}")
        return row


def _decoded(lines: pa.Array) -> list[str]:
    """Spark passes on the bytes of a line, whether they are UTF-8 or not."""
    return [line.decode(errors="replace") for line in lines.cast(pa.large_binary()).to_pylist()]
