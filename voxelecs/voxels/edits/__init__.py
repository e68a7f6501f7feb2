"""Edits as plain values: writes, their effect on one chunk, brushes, and records that travel as bytes."""
