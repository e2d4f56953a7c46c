"""Random walks. A walk depends on the graph, the seed and its own number, and on nothing else."""
