"""Ranks nodes by how close they are to some examples."""
