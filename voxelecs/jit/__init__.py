"""Compiling kernels: the decorators, their disk cache, SIMD operations and scratch memory.

All code that depends on the internals of numba or llvmlite is in this package.
"""
