"""Random walks, as DeepWalk and node2vec make them.

There are three ways to walk. `batches` picks one, and hands out the walks as a `corpus`.

    way          when                         how
    local        there is one block           A kernel makes whole walks as they are read.
    copying      the graph fits each worker   Each block gets a copy of the graph, and then makes
                                              the walks that start at its nodes, as in `local`.
    travelling   otherwise                    At each step, a walker is sent to the block that owns
                                              its node. That costs an exchange or two a step.

`split_rows` takes the steps of travelling walkers when the rows of hubs are split among blocks.

All ways use the random draws of `steps`, so a walk depends only on the graph, the seed and its own
number. The exception is a split hub with weights, where only the distribution is the same.

`walking` has the options, and `walk` writes the walks out in the user's ids.
"""
