import numpy as np

from graphlab_spark.engine import MemoryEngine
from graphlab_spark.graph.assembly import Entries, assemble
from graphlab_spark.graph.matrix import NO_HUBS


def test_the_example_in_the_docstring():
    edges = ["ab", "ac", "bc", "cd", "de", "df", "ef"]
    arcs = np.array([["abcdef".index(end) for end in edge] for edge in edges])
    entries = Entries.of(*np.vstack([arcs, arcs[:, ::-1]]).T)
    engine = MemoryEngine(2)
    held, bounds = engine.map(lambda: entries), engine.map(np.array, [0, 3, 6])
    links = assemble(engine, held, bounds, NO_HUBS)

    rows = engine.collect(links.rows)
    assert [list(c) for c in engine.collect(links.columns)] == [[0, 1, 2, 3], [2, 3, 4, 5]]
    assert [list(csr.indptr) for csr in rows] == [[0, 2, 4, 7], [0, 3, 5, 7]]
    assert [list(csr.indices) for csr in rows] == [[1, 2, 0, 2, 0, 1, 3], [0, 2, 3, 1, 3, 1, 2]]
    assert [list(map(list, csr.routes)) for csr in rows] == [[[0, 1, 2], [2]], [[0], [0, 1, 2]]]
    assert [list(csr.sources) for csr in rows] == [[0, 3, 4], [0, 1, 4]]
    names = engine.map(lambda block: np.array(list(["abc", "def"][block])), engine.numbers())
    assert ["".join(pulled) for pulled in engine.collect(links.pull(names))] == ["abcd", "cdef"]
