"""Hands a corpus to gensim's Word2Vec."""

import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.embedding.skipgram import Training
from graphlab_spark.engine import Array
from graphlab_spark.engine.kernels import thread_count
from graphlab_spark.walks.corpus import Corpus


def train(corpus: Corpus, training: Training, dim: int, seed: int) -> Array:
    """Through a temporary file, which is gensim's fastest input. Words are positions."""
    from gensim.models import Word2Vec

    is_hierarchical = training.loss == "hierarchical"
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
        )
    vectors = np.zeros((corpus.nodes, dim), np.float32)
    vectors[np.array(model.wv.index_to_key, np.int64)] = model.wv.vectors
    return vectors
