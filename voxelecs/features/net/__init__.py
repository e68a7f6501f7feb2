"""Multiplayer: a server that owns a world, and clients that hold the part near their viewers."""
