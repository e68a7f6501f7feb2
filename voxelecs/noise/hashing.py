"""Seeds and integer hashes: the only source of randomness in generation."""

import hashlib
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from voxelecs.jit.decorators import inline

# In a kernel, `int()` keeps a narrow or unsigned type as it is.
as_int = cast(Callable[[Any], int], np.int64)

# Odd multipliers that spread each axis over the 32 bits of a lattice key.
KEY_X = 0x9E3779B1
KEY_Y = 0x85EBCA77
KEY_Z = 0xC2B2AE3D


def fold_seed(seed: object, argument: str = "seed") -> int:
    """Return any integer as the int64 that kernels use: itself if it fits, else a digest of it.

    Raises:
        TypeError: If `seed` is not an integer.
    """
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer):
        raise TypeError(f"{argument} must be an integer, not {type(seed).__name__}")
    value = operator.index(seed)
    if -(2**63) <= value < 2**63:
        return value
    digits = value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)
    return int.from_bytes(hashlib.sha256(digits).digest()[:8], "little", signed=True)


@inline
def stir(state: int, value: int) -> int:
    """Mix `value` into `state`, so that every bit of the int64 result depends on every bit of both."""
    # Unsigned, because numba lets LLVM assume that signed arithmetic never overflows.
    bits = np.uint64(state) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(value) + np.uint64(0x632BE59BD9B4E019)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return as_int(bits ^ (bits >> np.uint64(31)))


@inline
def hash_cell(seed: int, x: int, y: int, z: int) -> int:
    """Return 64 random bits for a cell."""
    return stir(stir(stir(seed, x), y), z)


@inline
def fraction(bits: int, field: int) -> float:
    """Return one of the four 16-bit fields of a hash as a number in [0, 1)."""
    return ((bits >> (16 * field)) & 0xFFFF) * (1.0 / 65536.0)


@inline
def scramble(key: Any, salt: int) -> np.uint32:
    """Hash a lattice key in 32 bits, which vector units multiply quickly. Use the upper 16 bits."""
    bits = np.uint32(np.uint32(key) ^ np.uint32(salt))
    return np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x846CA68B))
