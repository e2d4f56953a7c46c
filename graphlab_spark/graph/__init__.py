"""The graph as blocks of arrays, and how it is built and stored. No method lives here.

    blocks     `BlockGraph`, which is what a method is given
    matrix     its adjacency matrix, with a worked example: start here
    hubs       the same matrix, when its longest rows are split among the blocks
    ids        users' ids, and the order of the nodes
    building   from edge tables to a `BlockGraph`, with `spec`, `numbering`, `assembly` and `facts`
    store      a `BlockGraph` as Parquet tables

An *edge* is what the user counts. An *arc* is one direction of an edge, so an undirected edge is
two arcs. `links` is always a graph's adjacency matrix, which has an *entry* for each arc.

A node's *key* stands for its id, its *position* is its number in the whole graph, and its *row* is
its number in its block.
"""
