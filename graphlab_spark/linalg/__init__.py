"""Linear algebra on *tall* matrices, which have a row for each node and are cut into blocks.

Only small matrices, such as the product of two tall ones, are ever brought together.
"""
