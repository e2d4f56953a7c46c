"""Runs real jobs without Spark, on the in-memory engine, and makes graphs for them."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from graphlab_spark.classification.classify import LabelOptions
from graphlab_spark.classification.classify import classify as classify_work
from graphlab_spark.embedding.embed import embed as embed_work
from graphlab_spark.engine import MemoryEngine
from graphlab_spark.graph import store
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.ingest.encoders import EdgeEncoder, LabelEncoder, NodeEncoder
from graphlab_spark.ingest.features import FeatureEncoder
from graphlab_spark.ingest.statistics import InputStats
from graphlab_spark.kernels.threads import use_threads
from graphlab_spark.ranking.pagerank import PageRank
from graphlab_spark.ranking.rank import rank as rank_work
from graphlab_spark.run.program import InputSummary, build_and_compute

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(
    not DATA.exists(), reason="the public graphs are not at ../shared/data"
)


def dataset(name, table):
    return pd.read_parquet(DATA / "graphs" / name / f"{table}.parquet")


def as_edges(edges):
    if isinstance(edges, pd.DataFrame):
        return edges
    return pd.DataFrame(edges, columns=["src", "dst", "weight"][: len(edges[0])])


def run(
    work,
    edges,
    tables=None,
    *,
    blocks=1,
    threads=1,
    directed=False,
    max_degree=None,
    memory=4 << 30,
    **more,
):
    """`tables` gives each input of `work` as (frame, packer class, its keywords).

    Returns each output as a pandas frame, with the run's journal in `attrs`.
    """
    edges = as_edges(edges)
    scheme = IdScheme(pa.array(edges.src[:1]).type, "src_type" in edges)
    inputs = {"edges": (edges, EdgeEncoder, {"weighted": "weight" in edges}), **(tables or {})}
    for role in ("nodes", "excluded"):
        if role in more:
            inputs[role] = (pd.DataFrame({"id": more.pop(role)}), NodeEncoder, {})
    if (features := more.pop("features", None)) is not None:
        form = more.pop("form", "sparse" if "indices" in features else "dense")
        inputs["features"] = (
            features,
            FeatureEncoder,
            {"form": "text" if "text" in features else form},
        )
    assert not more

    engine, summaries, parts = MemoryEngine(blocks, memory=memory), {}, {}
    for name, (frame, kind, keywords) in inputs.items():
        encoder = kind(scheme, **keywords)
        chunks, stats = pack(encoder, frame)
        stats.require_clean(f"The {name}")
        summaries[name], parts[name] = InputSummary(encoder, stats), engine.deal(chunks)
    with use_threads(threads):
        spec = GraphSpec(scheme, directed, max_degree)
        outputs = build_and_compute(spec, work, summaries, engine, **parts)
        frames = {name: _frame(engine, output) for name, output in outputs.items()}
    return frames.get("", frames)


def pack(encoder, frame, partitions=3):
    table, chunks, all_stats = pa.Table.from_pandas(frame, preserve_index=False), [], []

    def read(batch):
        all_stats.append((yield from encoder([batch])))

    for batch in table.to_batches(len(table) // partitions + 1):
        chunks += read(batch)
    return chunks, InputStats.merged(all_stats)


def _frame(engine, output):
    tables = [
        table for batch in output.batches() for pieces in engine.collect(batch) for table in pieces
    ]
    frame = pa.concat_tables(tables or [output.schema.empty_table()]).to_pandas()
    if "id" in frame:
        frame = frame.set_index(["type", "id"] if "type" in frame else "id").sort_index()
    frame.attrs.update(
        engine.journal.facts, warnings=engine.journal.warnings, seconds=engine.journal.seconds
    )
    return frame


def build(edges, **options):
    return run(store.tables_of, edges, **options)


def block_graph(edges, **options):
    """The graph as algorithms get it."""
    found = []
    run(lambda graph: found.append(graph) or {}, edges, **options)
    return found[0]


def labels_table(known):
    frame = (
        known
        if isinstance(known, pd.DataFrame)
        else pd.DataFrame(known.items(), columns=["id", "label"])
    )
    return frame, LabelEncoder, {"label_type": pa.array(frame.label).type}


def classify(edges, known, method, label_options=None, tables=None, **options):
    work = partial(classify_work, method, label_options or LabelOptions())
    labels = {} if known is None else {"labels": labels_table(known)}
    return run(work, edges, labels | (tables or {}), **options)


def rank(edges, seeds, settings=None, **options):
    tables = {"seeds": (pd.DataFrame({"id": seeds}), NodeEncoder, {})}
    return run(partial(rank_work, PageRank(**settings or {})), edges, tables, **options)


def embed(edges, method, **options):
    return run(partial(embed_work, method), edges, **options)


def matrix(column):
    return np.stack(column.to_numpy())


def random_edges(seed, nodes=40, count=120, weighted=False, connected=True):
    """With repeats and self-loops."""
    rng = np.random.default_rng(seed)
    pairs = rng.integers(nodes, size=(count, 2))
    if connected:
        pairs = np.vstack([pairs, [(i, (i + 1) % nodes) for i in range(nodes)]])
    edges = pd.DataFrame(pairs, columns=["src", "dst"])
    return edges.assign(weight=rng.uniform(0.1, 5, len(edges))) if weighted else edges


def planted(seed, nodes=600, classes=3, degree=12, homophily=0.85):
    """Edges, and the true class of each node."""
    rng = np.random.default_rng(seed)
    src = rng.integers(nodes, size=nodes * degree // 2)
    shift = rng.integers(1, classes, len(src)) * (rng.random(len(src)) > homophily)
    dst = rng.integers(nodes // classes, size=len(src)) * classes + (src + shift) % classes
    edges = pd.DataFrame({"src": src, "dst": dst})
    return edges, pd.Series(np.arange(nodes) % classes)[np.union1d(src, dst)]


def noisy_features(truth, noise=1.0, width=6):
    values = np.random.default_rng(0).normal(0, noise, (len(truth), width)) + np.eye(width)[truth]
    return pd.DataFrame({"id": truth.index, "values": list(values.astype(np.float32))})


def priors_table(scores):
    frame = pd.DataFrame(
        {"id": list(scores), "values": [np.array(v, float) for v in scores.values()]}
    )
    return {"priors": (frame, FeatureEncoder, {})}


def adjacency(edges, nodes=None, directed=False):
    """The cleaning rules, on a dense matrix."""
    edges = as_edges(edges)
    dense = np.zeros([nodes or max(edges.src.max(), edges.dst.max()) + 1] * 2)
    np.add.at(dense, (edges.src, edges.dst), edges.get("weight", 1))
    np.fill_diagonal(dense, 0)
    dense = dense if directed else dense + dense.T
    return dense / dense[dense > 0].mean() if "weight" in edges else (dense > 0) * 1.0


def one_hot(known, nodes):
    targets = np.zeros((nodes, max(known.values()) + 1))
    targets[list(known), list(known.values())] = 1
    return targets
