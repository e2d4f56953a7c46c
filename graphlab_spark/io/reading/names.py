"""The names that columns usually have, in the form that `plain` gives."""

import re

_ENDS = [
    ("src", "dst"),
    ("source", "target"),
    ("from", "to"),
    ("origin", "destination"),
    ("start", "end"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("caller", "callee"),
    ("payer", "payee"),
    ("follower", "followee"),
    ("citing", "cited"),
    ("src", "dest"),
]
_SUFFIXES = ("", "id", "node", "nodeid")
SOURCES = tuple(start + suffix for start, _ in _ENDS[:3] for suffix in _SUFFIXES)
TARGETS = tuple(
    end + suffix for end in ("dst", "target", "to", "dest", "destination") for suffix in _SUFFIXES
)
SOURCE_TYPES = ("srctype", "sourcetype")
TARGET_TYPES = ("dsttype", "targettype")
WEIGHTS = ("weight", "weights", "edgeweight")
IDS = ("id", "nodeid", "node", "vertexid", "vertex")
TYPES = ("type", "nodetype")
LABELS = ("label", "labels", "class", "category", "target", "y")
USUAL = {*SOURCES, *TARGETS, *WEIGHTS, *IDS, *LABELS, *(end for pair in _ENDS for end in pair)}

_DIRECTION_WORDS = {*(end for pair in _ENDS for end in pair), "id", "node", "a", "b", "u", "v"}
_AMOUNTS = {
    *("weight", "weights", "amount", "amt", "count", "cnt", "total", "value", "score", "rating"),
    *("strength", "similarity", "frequency", "freq", "quantity", "qty", "volume", "price"),
}
_TIMES = {
    *("date", "time", "timestamp", "datetime", "ts", "dt", "day", "month", "year", "when", "at"),
    *("created", "updated"),
}
_REMARKS = {"type", "kind", "relation", "status", "note", "notes", "description", "currency"}
NUMBER = r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?"


def plain(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def name_one_thing(first: str, second: str) -> bool:
    """Whether the names of two endpoint columns differ only by direction, as id1 and id2 do."""
    return _subject(first) == _subject(second) or (
        plain(first) in SOURCES and plain(second) in TARGETS
    )


def is_amount(name: str) -> bool:
    """Whether a column sounds as if it could weigh an edge."""
    return _last_word(name) in _AMOUNTS or bool({"weight", "amount"} & set(_words(name)))


def describes_an_edge(name: str) -> bool:
    """Whether a column sounds like a fact about an edge, and not like one of its ends."""
    return _last_word(name) in _AMOUNTS | _TIMES | _REMARKS


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _last_word(name: str) -> str:
    return "".join(_words(name)[-1:])


def _subject(name: str) -> set[str]:
    return set(_words(name)) - _DIRECTION_WORDS


def is_row_number(name: str) -> bool:
    """Whether this is what pandas calls the index that it saves with a table."""
    return plain(name) in ("", "unnamed0", "indexlevel0")


def is_number(text: str | None) -> bool:
    return bool(re.fullmatch(NUMBER, (text or "").strip()))
