"""Draws smooth ground. It is imported only once a registry has a smooth block."""
