"""How good a classification is, and for which nodes that can be told."""
