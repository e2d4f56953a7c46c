"""Our skip-gram beside gensim's, on the same walks and cores."""

import tempfile

import numpy as np
import pandas as pd
from gensim.models import Word2Vec
from support import block_graph, embed

import graphlab_spark as gl
from benchmarks.harness import CORES, row, table, timed
from benchmarks.scoring import as_arrays, top_k_f1
from graphlab_spark.embedding.skipgram.start import spectral_start
from graphlab_spark.kernels.threads import use_threads
from graphlab_spark.walks.batches import corpus_batches


def compare(name: str, walks: int) -> None:
    graph, method = block_graph(table(name, "edges")), gl.DeepWalk(walks=walks)
    ids, (batch,) = graph.keys.inner[0].to_numpy(), corpus_batches(graph, method)
    (corpus,) = batch.inner
    embed([(0, 1)], method)  # Loads the kernels.
    with use_threads(CORES):
        vectors, our_time = timed(method.vectors, graph)
        start_time = timed(spectral_start, graph, method.dim, method.seed)[1]
    (ours,) = vectors.inner
    with tempfile.NamedTemporaryFile("w") as file:
        for part in corpus.pieces():
            for walk in np.split(part.tokens, part.offsets[1:-1]):
                print(*walk.tolist(), file=file)
        file.flush()
        settings = {"vector_size": 128, "window": 10, "sg": 1, "min_count": 1, "sample": 0}
        model, their_time = timed(
            Word2Vec, corpus_file=file.name, epochs=1, workers=CORES, **settings
        )
    theirs = model.wv[[str(position) for position in range(len(ids))]]
    ratios = {"ratio": their_time / our_time, "without_start": their_time / (our_time - start_time)}
    row(name, ours_s=our_time, start_s=start_time, gensim_s=their_time, **ratios)
    for who, vectors in {"ours": ours, "gensim": theirs}.items():
        frame = pd.DataFrame({"vector": list(vectors)}, index=ids)
        micro, macro = top_k_f1(*as_arrays(frame, table(name, "truth")[:20_000]), 0.5, splits=5)
        row(f"  {who}", micro_f1=micro, macro_f1=macro)


def sparse() -> None:
    """10 walks of 40 on sparse graphs; F1 with half of the nodes labelled"""
    for name in ("cora_planetoid", "citeseer_planetoid", "ppi"):
        compare(name, 10)


def blogcatalog() -> None:
    """40 walks of 40; our time includes the walks and the spectral start"""
    compare("blogcatalog", 40)


def large() -> None:
    """5 walks of 40 on 100k"""
    compare("100k", 5)


CASES = [sparse, blogcatalog, large]
