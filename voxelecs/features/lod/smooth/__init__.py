"""Smooth ground in far tiles. It is imported only once a registry has a smooth block."""
