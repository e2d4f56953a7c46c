"""Hands a corpus to gensim's Word2Vec."""

import tempfile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.embedding.skipgram.pairs import sample_pairs
from graphlab_spark.embedding.skipgram.training import Training
from graphlab_spark.graph.assembly import Entries
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.threads import thread_count
from graphlab_spark.walks.corpus import Corpus, StoredCorpus

_SCORED_PAIRS = 2000


def train(corpus: Corpus, method: Training) -> tuple[Array, list[float]]:
    """The vectors and the losses. The walks go through a file, which is gensim's fastest input."""
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    is_hierarchical = method.loss == "hierarchical"
    pairs, losses = _some_pairs(corpus, method), []

    class Scorer(CallbackAny2Vec):
        """Measures the loss. gensim's own sum is a float32 that its threads overwrite."""

        def on_epoch_end(self, model: Any) -> None:
            losses.append(_mean_loss(model, pairs))

    with tempfile.NamedTemporaryFile() as file:
        for piece in corpus.pieces():
            words = pa.array(piece.tokens).cast(pa.string())
            lines = pc.binary_join(pa.ListArray.from_arrays(piece.offsets, words), " ")
            paired = lines.filter(np.diff(piece.offsets) > 1).to_pylist()
            file.write("".join(f"{line}\n" for line in paired).encode())
        file.flush()
        model = Word2Vec(
            corpus_file=file.name,
            vector_size=method.dim,
            window=method.window_size,
            epochs=method.epochs,
            alpha=method.learning_rate or 0.025,
            hs=int(is_hierarchical),
            negative=0 if is_hierarchical else method.negatives,
            sg=1,
            min_count=1,
            sample=0,
            seed=method.seed,
            workers=thread_count(),
            callbacks=[Scorer()],
        )
    vectors = np.zeros((corpus.nodes, method.dim), np.float32)
    vectors[np.array(model.wv.index_to_key, np.int64)] = model.wv.vectors
    return vectors, losses


def _some_pairs(corpus: Corpus, method: Training) -> Entries:
    first = StoredCorpus(next(corpus.pieces()), corpus.nodes)
    band = np.arange(method.window_size, 0, -1)  # the proportions of word2vec's random window
    pairs = sample_pairs(first, band / band.sum(), np.uint64(0)).pairs[::2]
    return Entries(pairs[:: len(pairs) // _SCORED_PAIRS + 1].copy())


def _mean_loss(model: Any, pairs: Entries) -> float:
    """-log of the chance of a pair: of its path in the tree, or of it against its negatives."""
    words, rng, total = model.wv, np.random.default_rng(0), 0.0
    for centre, context in zip(map(str, pairs.rows), map(str, pairs.columns), strict=True):
        if model.hs:
            others = model.syn1[words.get_vecattr(context, "point")]
            signs = 1 - 2.0 * words.get_vecattr(context, "code")
        else:
            draws = rng.integers(model.cum_table[-1], size=model.negative, dtype=np.uint32)
            noise = model.cum_table.searchsorted(draws)
            others = model.syn1neg[[words.get_index(context), *noise]]
            signs = np.append(1, -np.ones(model.negative))
        total += np.logaddexp(0, -signs * (others @ words[centre])).sum()
    return float(total / max(len(pairs.pairs), 1))
