"""Leaves out the faces of a node that point away from every camera that draws it."""
