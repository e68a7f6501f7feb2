"""Draws blended faces from back to front: the quads within each node, and the nodes among themselves."""
