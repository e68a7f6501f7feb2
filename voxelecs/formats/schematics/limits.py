"""The most that a building file may hold. Each is checked before the work or the memory is spent."""

from __future__ import annotations

from voxelecs.errors import FormatError

MAX_FILE_BYTES = 1 << 30
MAX_NBT_BYTES = 1 << 30
"""Once unpacked. Offsets into NBT are int32, so it must stay below 2**31."""
MAX_VOLUME = 1 << 29
"""Positions that the file stores, air included, over all regions: 1,182 x 384 x 1,182."""
MAX_CELLS = 1 << 26
"""Blocks other than air."""
MAX_TAGS = 1 << 25
"""An array or a list of numbers counts as one."""
MAX_DEPTH = 512
"""Of compounds and lists. Minecraft has the same limit."""
MAX_FIELDS = 256
"""Of a compound that is part of the format itself, such as the root or a region."""
MAX_PARTS = 1 << 12
"""A litematic's regions, or a structure's palettes."""
MAX_NAMES = (1 << 16) - 1
MAX_NAME_LENGTH = 512
MAX_PALETTE_BYTES = 1 << 24
"""Over all regions. Palettes are decoded in Python, so this bounds the time that they take."""
MAX_PALETTE_INDEX = (1 << 20) - 1
MAX_BLOCK_ENTITIES = 1 << 21
MAX_BLOCK_ENTITY_BYTES = 1 << 28


def check(amount: int, limit: int, what: str) -> None:
    """Raise FormatError if there is too much of something."""
    if amount > limit:
        raise FormatError(f"it has more than {limit:,} {what}")
