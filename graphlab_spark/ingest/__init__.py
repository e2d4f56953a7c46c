"""Checks the rows of each input, and encodes them as chunks with their statistics."""
