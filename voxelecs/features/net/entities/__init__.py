"""Replicated entities, and the players' own movement."""
