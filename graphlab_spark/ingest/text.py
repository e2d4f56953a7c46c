"""Text as hashed term counts, in any script."""

import re
import sys
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa

HASHED_COLUMNS = 1 << 18
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han are written without spaces between words.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"


def count_terms(texts: pa.Array) -> dict[str, pa.Array]:
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(
        analyzer=terms, n_features=HASHED_COLUMNS, alternate_sign=False, norm=None, dtype=np.float32
    )
    counts = hasher.transform(texts.fill_null("").to_pylist() or [""])[: len(texts)]
    return {
        "indices": pa.ListArray.from_arrays(counts.indptr, counts.indices),
        "values": pa.ListArray.from_arrays(counts.indptr, counts.data),
    }


def terms(text: str) -> list[str]:
    """Words; or, where there are no spaces, characters and pairs of them."""
    found = []
    for unspaced, word in _pattern().findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [word] if word else [*unspaced, *map(str.__add__, unspaced, unspaced[1:])]
    return found


@cache
def _pattern() -> re.Pattern[str]:
    # \w leaves out combining marks, which would cut Hindi or Tamil words at each vowel.
    characters = map(chr, range(min(sys.maxunicode, 0xFFFF)))
    marks = "".join(c for c in characters if unicodedata.category(c) in ("Mn", "Mc"))
    return re.compile(rf"([{_UNSPACED}]+)|((?:(?![{_UNSPACED}])[\w{marks}])+)")
