"""Keeps new vectors usable by models that were fitted on the previous ones.

`change` finds the nodes that have moved. `blending` rotates the new vectors onto the previous
ones, and mixes the two where a node has stayed.
"""
