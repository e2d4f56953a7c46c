"""Hands a corpus to gensim's Word2Vec."""

import tempfile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.embedding.skipgram.pairs import chances_by_gap, sample_pairs
from graphlab_spark.embedding.skipgram.training import Training
from graphlab_spark.graph.assembly import Entries
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.threads import thread_count
from graphlab_spark.walks.corpus import Corpus, StoredCorpus

_SCORED_PAIRS = 2000


def train(corpus: Corpus, training: Training, dim: int, seed: int) -> tuple[Array, list[float]]:
    """Through a temporary file, which is gensim's fastest input. Words are positions."""
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    is_hierarchical = training.loss == "hierarchical"
    pairs, losses = _some_pairs(corpus, training), []

    class Scorer(CallbackAny2Vec):
        """gensim's own tally is a float32 that its threads overwrite."""

        def on_epoch_end(self, model: Any) -> None:
            losses.append(_mean_loss(model, pairs))

    with tempfile.NamedTemporaryFile() as file:
        for part in corpus.parts():
            words = pa.array(part.tokens).cast(pa.string())
            lines = pc.binary_join(pa.ListArray.from_arrays(part.offsets, words), " ")
            paired = lines.filter(np.diff(part.offsets) > 1).to_pylist()
            file.write("".join(f"{line}\n" for line in paired).encode())
        file.flush()
        model = Word2Vec(
            corpus_file=file.name,
            vector_size=dim,
            window=training.reach,
            epochs=training.epochs,
            alpha=training.learning_rate or 0.025,
            hs=int(is_hierarchical),
            negative=0 if is_hierarchical else training.negatives,
            sg=1,
            min_count=1,
            sample=0,
            seed=seed,
            workers=thread_count(),
            callbacks=[Scorer()],
        )
    vectors = np.zeros((corpus.nodes, dim), np.float32)
    vectors[np.array(model.wv.index_to_key, np.int64)] = model.wv.vectors
    return vectors, losses


def _some_pairs(corpus: Corpus, training: Training) -> Entries:
    first = StoredCorpus(next(corpus.parts()), corpus.nodes)
    pairs = sample_pairs(first, chances_by_gap(training.reach, 1), np.uint64(0), False).pairs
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
