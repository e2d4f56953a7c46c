"""Inputs that nothing was tuned to, and every method on each."""

import hashlib
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import graphlab_spark as gl
from benchmarks.harness import CACHE
from graphlab_spark.cli.planted import write_planted
from graphlab_spark.walks.walk import Walks

_TEN_ROUNDS: dict[str, Any] = {"max_iter": 10, "tol": 0}
_FEATURES = 32


@dataclass(frozen=True)
class Work:
    command: str
    method: Any = None
    has_features: bool = False

    def call(self, graph: gl.Graph, labels: Any, execution: gl.Execution) -> dict[str, Any]:
        """Through Python. Returns the manifest."""
        method, where = self.method, {"execution": execution}
        if self.command == "build":
            with tempfile.TemporaryDirectory() as scratch:
                return graph.save(f"{scratch}/saved", **where)
        if self.command == "evaluate":
            return gl.evaluate(graph, labels, [gl.Relational(**_TEN_ROUNDS)], **where).facts
        result = {
            "classify": lambda: gl.classify(graph, labels, method, **where),
            "embed": lambda: gl.embed(graph, method, **where),
            "rank": lambda: gl.rank(graph, labels, **method.settings(), **where),
            "walk": lambda: gl.walk(graph, **method.settings(), **where),
        }[self.command]()
        manifest = gl.facts(result)
        gl.release(result)
        return manifest


def works(dim: int = 128, length: int = 20) -> dict[str, Work]:
    walking = {"walks": 1, "length": length}
    return {
        "build": Work("build"),
        "relational": Work("classify", gl.Relational(**_TEN_ROUNDS)),
        "spreading": Work("classify", gl.LabelSpreading(**_TEN_ROUNDS)),
        "bp": Work("classify", gl.BeliefPropagation(**_TEN_ROUNDS)),
        "iterative": Work("classify", gl.IterativeClassification(**_TEN_ROUNDS), True),
        "correct-smooth": Work("classify", gl.CorrectAndSmooth(**_TEN_ROUNDS), True),
        "auto": Work("classify", gl.Auto()),
        "rank": Work("rank", gl.PageRank(**_TEN_ROUNDS)),
        "evaluate": Work("evaluate"),
        "walk": Work("walk", Walks(p=0.5, q=2, **walking)),
        "spectral": Work("embed", gl.Spectral(dim=dim)),
        "deepwalk": Work("embed", gl.DeepWalk(dim=dim, **walking)),
        "node2vec": Work("embed", gl.Node2Vec(dim=dim, p=0.5, q=2, **walking)),
        "factorize": Work("embed", gl.DeepWalk(dim=dim, trainer="factorize", **walking)),
        "tadw": Work("embed", gl.TADW(dim=dim), True),
        "aane": Work("embed", gl.AANE(dim=dim), True),
    }


@dataclass(frozen=True)
class Shape:
    name: str
    make: Any  # gives the edges, and the class of each node by its id
    works: dict[str, Work] = field(default_factory=works)
    directed: bool = False
    labelled: float = 0.05

    def path(self, table: str) -> Path:
        home = CACHE / "graphs" / self.name.replace(" ", "-")
        if not (home / "features.parquet").exists():
            self._write(home)
        return home / f"{table}.parquet"

    def _write(self, home: Path) -> None:
        home.mkdir(parents=True, exist_ok=True)
        edges, classes = self.make(home)
        truth = pd.DataFrame({"id": classes.index, "label": classes.values})
        rng = np.random.default_rng(0)
        centres = rng.normal(size=(classes.max() + 1, _FEATURES))[classes.values]
        values = (centres + 3 * rng.normal(size=centres.shape)).astype(np.float32)
        edges.to_parquet(home / "edges.parquet", index=False)
        known = truth.groupby("label").sample(frac=self.labelled, random_state=0)
        known.to_parquet(home / "labels.parquet", index=False)
        pd.DataFrame({"id": truth.id, "x": list(values)}).to_parquet(home / "features.parquet")


def _karate(home: Path) -> tuple[pd.DataFrame, pd.Series]:
    club = nx.karate_club_graph()
    classes = pd.Series({node: int(side == "Officer") for node, side in club.nodes(data="club")})
    return pd.DataFrame(club.edges, columns=["src", "dst"]), classes


def _grid(home: Path, side: int = 300) -> tuple[pd.DataFrame, pd.Series]:
    cells = np.arange(side * side).reshape(side, side)
    ends = {"src": np.append(cells[1:], cells[:, 1:]), "dst": np.append(cells[:-1], cells[:, :-1])}
    return pd.DataFrame(ends), pd.Series(cells.ravel() % side * 2 // side)


def _hub(home: Path, users: int = 1_000_000) -> tuple[pd.DataFrame, pd.Series]:
    """Every user has one item in common, and one of a thousand others."""
    items = np.random.default_rng(0).integers(1000, size=users)
    ends = {"src": np.tile(np.arange(users), 2), "dst": users + np.append(items, [1000] * users)}
    return pd.DataFrame(ends), pd.Series(items % 2)


def _planted(home: Path, classes: int = 5) -> tuple[pd.DataFrame, pd.Series]:
    write_planted(home, 50_000, 400_000, classes, homophily=0.5, seed=7)
    edges, truth = (pd.read_parquet(home / f"{name}.parquet") for name in ("edges", "truth"))
    return edges, truth.set_index("id").label


def _strings(home: Path) -> tuple[pd.DataFrame, pd.Series]:
    edges, classes = _planted(home)
    names = {node: hashlib.sha1(str(node).encode()).hexdigest() for node in classes.index}
    return edges.apply(lambda end: end.map(names)), classes.rename(names)


def _weights(home: Path) -> tuple[pd.DataFrame, pd.Series]:
    edges, classes = _planted(home)
    return edges.assign(weight=np.random.default_rng(0).lognormal(0, 1.5, len(edges))), classes


def _only(all_works: dict[str, Work], *commands: str) -> dict[str, Work]:
    return {name: work for name, work in all_works.items() if work.command in commands}


STRINGS = Shape("strings", _strings)
SHAPES = [
    Shape("karate", _karate, labelled=0.25),
    Shape("grid", _grid),
    Shape("hub", _hub, works(dim=16, length=4)),
    STRINGS,
    Shape("weights", _weights),
    Shape("directed", _planted, directed=True),
    Shape("200 classes", lambda home: _planted(home, 200), _only(works(), "classify", "evaluate")),
    Shape("512 dimensions", _planted, _only(works(dim=512), "embed")),
]
