"""A round moves a row for each node: nothing for an arc, and neither the graph nor any state."""

import pytest
from support import classify_work, embed_work, labels_table, planted, run
from traffic import counted

from graphlab_spark import Auto, BeliefPropagation, Relational, Spectral
from graphlab_spark.classification.auto import method as auto
from graphlab_spark.classification.classify import LabelOptions

NODES, CLASSES = 3000, 4
ENVELOPE = 300  # The bytes of a pickled message, beyond its values.


def traffic_of(method, blocks):
    """The engine, with what it counted once the graph was built."""
    edges, truth = planted(0, NODES, CLASSES, degree=100)
    engines = []

    def work(graph, **labels):
        engines.append(counted(graph))
        if labels:
            return classify_work(method, LabelOptions(), graph, **labels) and {}
        return embed_work(method, graph) and {}

    labels = {"labels": labels_table(truth[:1500].to_dict())}
    run(work, edges, {} if isinstance(method, Spectral) else labels, blocks=blocks)
    return engines[0]


@pytest.mark.parametrize("blocks", [2, 8, 64])
@pytest.mark.parametrize(
    ("method", "exchanges", "collects", "floats_a_node"),
    [
        (Relational(max_iter=10, tol=0), 12, 4, 45),
        (BeliefPropagation(max_iter=10, tol=0), 80, 12, 210),
        (Auto(), 100, 22, 680),
        (Spectral(dim=8), 18, 7, 140),
    ],
    ids=["relational", "bp", "auto", "spectral"],
)
def test_traffic_is_bounded(monkeypatch, method, exchanges, collects, floats_a_node, blocks):
    monkeypatch.setattr(auto, "_folds", lambda _: (10, 1))  # It hides one, as on a large graph.
    engine = traffic_of(method, blocks)
    assert engine.exchanges <= exchanges
    assert engine.collects <= collects
    to_each_other_block = 4 * floats_a_node * NODES / blocks + ENVELOPE * engine.exchanges
    assert engine.sent.max() <= (blocks - 1) * to_each_other_block
