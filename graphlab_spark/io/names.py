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


def plain(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def name_one_thing(first: str, second: str) -> bool:
    """Whether the names of two endpoint columns differ only by direction, as id1 and id2 do."""
    return _subject(first) == _subject(second) or (
        plain(first) in SOURCES and plain(second) in TARGETS
    )


def _subject(name: str) -> set[str]:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return set(words) - _DIRECTION_WORDS


def is_row_number(name: str) -> bool:
    """Whether this is what pandas calls the index that it saves with a table."""
    return plain(name) in ("", "unnamed0", "indexlevel0")


def is_number(text: str | None) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?", (text or "").strip()))
