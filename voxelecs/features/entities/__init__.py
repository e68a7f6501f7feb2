"""Saved entities: the game's own entities, kept with the chunks that they stand in."""
