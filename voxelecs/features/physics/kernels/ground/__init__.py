"""Kernels for smooth ground. Only a world with smooth blocks imports them."""
