"""The graph as blocks of arrays: its ids, how it is built, and how it is stored."""
