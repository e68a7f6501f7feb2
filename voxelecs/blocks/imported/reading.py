"""`Reading`: what an imported name says about a block, in the same terms for both games."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import NamedTuple

from voxelecs.blocks.orientation import DIRECTIONS, orientation_of
from voxelecs.blocks.symmetry import IDENTITY, Symmetry

Texts = Mapping[str, str]  # properties, as they stand in a name

# By face: the pose that takes a block's front there.
FRONT_TOWARDS = tuple(orientation_of("facing6").poses[name,] for name in DIRECTIONS)


class Reading(NamedTuple):
    """One state of an imported block.

    Attributes:
        form: A key of `forms.FORMS`.
        stem: The part of its name that says what it is made of, such as ``stone_brick``.
        texts: Its properties, in Minecraft's words. Those that make up `pose` are not read again.
        pose: The turn or mirror from the form as it is described, with its front towards the south.
    """

    form: str
    stem: str
    texts: Texts
    pose: Symmetry = IDENTITY


def longest_ending(path: str, phrases: Container[str]) -> str | None:
    """The longest of some phrases with which a name ends, in whole words."""
    words = path.split("_")
    return next((end for i in range(len(words)) if (end := "_".join(words[i:])) in phrases), None)


def small_number(texts: Texts, key: str, default: int, most: int) -> int:
    """A property as a number from 0 to `most`. A file may hold any text there."""
    text = texts.get(key, "")
    return min(int(text), most) if text.isascii() and text.isdigit() and len(text) < 6 else default
