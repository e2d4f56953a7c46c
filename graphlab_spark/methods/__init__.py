"""What every method has: a seed, a footprint, and a view of the graph's weights."""
