"""Every method and command, on inputs that nothing was tuned to and through each interface."""

import io
import json
import logging
import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import support
from gensim.models import Word2Vec
from scipy.sparse import csr_matrix
from sknetwork.classification import DiffusionClassifier
from sknetwork.ranking import PageRank
from system.services import ROOT, SPARK_BIN, pipeline

import graphlab_spark as gl
from benchmarks.harness import CORES, HERE, peer, row, script, timed, wanted
from benchmarks.shapes import SHAPES, STRINGS, Shape, Work
from graphlab_spark.cli import app
from graphlab_spark.cli.spark import Connection, start
from graphlab_spark.walks.walk import Walks, walk

_NOT_THE_METHOD = ("total", "read", "start", "build", "labels", "write")


class Peers:
    """The fastest single-machine tool for each work, with the graph already in its memory."""

    def __init__(self, shape: Shape, scratch: str) -> None:
        edges, labels = (pd.read_parquet(shape.path(name)) for name in ("edges", "labels"))
        self.shape, self.scratch, self.path = shape, scratch, f"{scratch}/edges.parquet"
        nodes, self.building = timed(self._build, edges)
        self.edges[["src", "dst"]].to_parquet(self.path)
        self.labels = labels.set_index("id").label.reindex(nodes, fill_value=-1).to_numpy()
        self.pycleora, self.gensim = cache(self._pycleora), cache(self._gensim)

    def _build(self, edges: pd.DataFrame) -> np.ndarray:
        ends, nodes = pd.factorize(np.append(edges.src, edges.dst))
        self.edges = edges.assign(src=ends[: len(edges)], dst=ends[len(edges) :])
        weights = edges.get("weight", np.ones(len(edges)))
        links = csr_matrix((weights, (self.edges.src, self.edges.dst)), (len(nodes),) * 2)
        self.links = links if self.shape.directed else links + links.T
        return nodes

    def beside(self, work: Work) -> tuple[str, float]:
        """Where no tool does the same, the nearest kind of work."""
        method = work.method
        if work.command == "build":
            return "scipy", self.building
        if work.command in ("classify", "evaluate"):
            seconds = timed(DiffusionClassifier(n_iter=10).fit, self.links, self.labels)[1]
            return "sknetwork", seconds * (3 if work.command == "evaluate" else 1)
        if work.command == "rank":
            seeds = (self.labels >= 0) * 1.0
            return "sknetwork", timed(PageRank(n_iter=10, tol=0).fit, self.links, seeds)[1]
        if work.command == "walk":
            rate = peer("grape", self.path, json.dumps([[method.p, method.q]]), 2000)[0]
            return "grape", len(self.labels) * (method.length - 1) / rate / 1e6
        if isinstance(method, gl.DeepWalk):
            return "gensim", self.gensim(method.dim, method.length)
        return "pycleora", self.pycleora(method.dim)

    def _pycleora(self, dim: int) -> float:
        return peer("pycleora", self.path, f"{self.scratch}/vectors", dim)

    def _gensim(self, dim: int, length: int) -> float:
        """Training alone, on our walks."""
        settings = {"directed": self.shape.directed, "threads": CORES}
        walks = support.run(
            lambda g: walk(Walks(walks=1, length=length), g), self.edges, **settings
        )
        path = Path(self.scratch) / "corpus"
        path.write_text("".join(" ".join(map(str, ids.tolist())) + "\n" for ids in walks.walk))
        settings = {"vector_size": dim, "window": 10, "sg": 1, "min_count": 1, "sample": 0}
        return timed(Word2Vec, corpus_file=str(path), epochs=1, workers=CORES, **settings)[1]


def shapes() -> None:
    """seconds for a Python call in a used session; `method` and the peer work in memory"""
    start(Connection())
    logging.getLogger("graphlab_spark").setLevel(logging.ERROR)

    def call(shape: Shape, work: Work, blocks: int) -> dict[str, float]:
        features = shape.path("features") if work.has_features else None
        graph = gl.Graph.from_edges(shape.path("edges"), None, features, shape.directed)
        return work.call(graph, shape.path("labels"), gl.Execution(blocks=blocks))["seconds"]

    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            peers = Peers(shape, scratch)
            for name, work in shape.works.items():
                suits = not (shape.directed and getattr(work.method, "undirected_only", False))
                if not (suits and wanted(title := f"{shape.name}: {name}")):
                    continue
                for _ in range(CORES):  # Loads the kernels into each worker, as they take turns.
                    call(SHAPES[0], work, 1)
                one = call(shape, work, 1)
                method = sum(s for stage, s in one.items() if stage not in _NOT_THE_METHOD)
                # Walks are made as they are written.
                method += one.get({"walk": "write", "build": "build"}.get(name), 0)
                who, theirs = peers.beside(work)
                figures = {"one_task": one["total"], "method": method}
                if wanted(f"{title}, sharded"):
                    figures["blocks_8"] = call(shape, work, 8)["total"]
                row(title, **figures, **{who: theirs}, ratio=theirs / method)


def _step(name: str, work: Work) -> dict[str, Any]:
    step = {"command": work.command, "out": name}
    if work.method:
        named = work.command in ("classify", "embed")
        step |= work.method.parameters() if named else work.method.settings()
    elif work.command == "evaluate":
        step |= STRINGS.works["relational"].method.parameters()
    if known := {"classify": "labels", "evaluate": "labels", "rank": "seeds"}.get(work.command):
        step[known] = str(STRINGS.path("labels"))
    return step | ({"features": str(STRINGS.path("features"))} if work.has_features else {})


def _through_a_pipeline(launcher: list[Any], blocks: int) -> dict[str, float]:
    steps = [_step(*item) for item in STRINGS.works.items() if wanted(item[0])]
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "all.toml").write_text(
            pipeline({"edges": str(STRINGS.path("edges"))}, blocks, steps)
        )
        command = [*launcher, "all.toml"]
        subprocess.run(command, cwd=home, env=environment, capture_output=True, check=True)
        manifests = {path.parent.name: path.read_text() for path in home.glob("*/_manifest.json")}
    return {name: json.loads(text)["seconds"]["total"] for name, text in manifests.items()}


def interfaces() -> None:
    """seconds for each step on `strings`, built once, and for the whole process"""
    runs = {
        "python": lambda blocks: script(HERE / "from_python.py", blocks),
        "cli": lambda n: _through_a_pipeline([sys.executable, "-m", "graphlab_spark", "run"], n),
        "submit": lambda n: _through_a_pipeline(
            [SPARK_BIN / "spark-submit", ROOT / "jobs/run.py"], n
        ),
    }
    columns = {}
    for blocks in (1, 8):
        for interface, run in runs.items():
            steps, seconds = timed(run, blocks)
            columns[f"{interface}_{blocks}"] = steps | {"the process": seconds}
    for name in [*filter(wanted, STRINGS.works), "the process"]:
        row(name, **{title: seconds[name] for title, seconds in columns.items()})


def others() -> None:
    """the commands that are no step, on `strings`, from the command line in a used session"""
    start(Connection())
    edges, labels = (str(STRINGS.path(name)) for name in ("edges", "labels"))
    with tempfile.TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
        vectors, out = f"{scratch}/vectors", f"{scratch}/exported"
        keyed = gl.to_keyed_vectors(gl.embed(edges, out=vectors))
        keyed.allocate_vecattrs(["count"], [int])

        def seconds(command: str) -> float:
            with redirect_stdout(io.StringIO()):
                status, taken = timed(app.run, command.split())
            assert status == 0
            return taken

        row("plan", seconds=seconds(f"plan --edges {edges} --labels {labels}"))
        for form, theirs in {
            "word2vec": keyed.save_word2vec_format,
            "word2vec-binary": partial(keyed.save_word2vec_format, binary=True),
            "gensim": keyed.save,
        }.items():
            ours = seconds(f"export --vectors {vectors} --out {out} --format {form} --overwrite")
            row(f"export {form}", seconds=ours, gensim_from_memory=timed(theirs, out)[1])


CASES = [shapes, interfaces, others]
