"""Loopy belief propagation. Start at `method.py`.

The potential comes from `given_potential.py` or `learned_potential.py`. The rounds are run by a
`Model` (`model.py`) on a `Network` (`network.py`). There are four kinds of model, and for `bp`,
`schedules.py` takes the first of these three that applies. They all give the same beliefs.

1. `LogModel` (`log_messages.py`), if the potential is given and the weights are too large or too
   small for floats. It sends a logarithm for each arc, and is the slowest.
2. `SentModel` (`sent_messages.py`), if there are over 16 classes, if the potential has zeros, or
   if blocks exchange through Spark's shuffle. It sends a message for each arc.
3. `PairedModel` (`local_messages.py`), otherwise. It sends one belief for each node, and each
   block works out and keeps both messages of its own arcs.

The fourth, `EstimatedModel` (`local_messages.py`), is only for `auto`. It sends beliefs too, but
keeps no messages, and so is approximate.

All but `LogModel` take their arithmetic from `sum_product.py`. If the graph has hubs that are split
among the blocks, `split_hubs.py` wraps the first two; the others need no help.
"""
