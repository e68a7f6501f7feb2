"""The properties of imported blocks: reading them, changing them, and carrying them over to other blocks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from voxelecs.blocks.imported import adding, names
from voxelecs.blocks.imported.forms import liquid_level
from voxelecs.blocks.levels import add_level
from voxelecs.blocks.names import text_of
from voxelecs.blocks.orientation import DIRECTIONS, FRONT, TURN, Value
from voxelecs.blocks.symmetry import ALL, DOWN, NORTH, UP
from voxelecs.blocks.tables import SOURCE_LEVEL

if TYPE_CHECKING:
    from voxelecs.blocks.catalog import Catalog

_UPRIGHT = [symmetry for symmetry in ALL if symmetry.z >> 1 == 2]
_WORD = re.compile(r"[a-z0-9_]{1,64}")
_CHOICES = {"facing": DIRECTIONS, "axis": ("x", "y", "z"), "hinge": ("left", "right")}
_ON_WALLS = ("ladder", "torch", "wall_sign", "wall_banner", "button", "lever", "bud")
_HANGING = ("hanging", "weeping", "cave_vines", "spore")


def properties(name: str) -> dict[str, Value]:
    return {key: _value(text) for key, text in names.split(name)[1].items()}


def matching(catalog: Catalog, name: str) -> list[int]:
    """The states so far of an imported type that have the properties which a name gives."""
    kind, texts = names.split(name)
    states = catalog.imported.get(kind, ())
    return [block for block in states if texts.items() <= names.split(catalog.blocks[block].name)[1].items()]


def changed(catalog: Catalog, block: int, changes: Mapping[str, object]) -> int:
    """The id of a state with some properties changed, which is added if it is new."""
    kind, texts = names.split(catalog.blocks[block].name)
    for key, value in changes.items():
        if key not in texts:
            raise ValueError(f"block {kind!r} has no property {key!r}; it has {', '.join(texts) or 'none'}")
        old, text = _value(texts[key]), text_of(value).lower()
        choices = _CHOICES.get(key) if texts[key] in _CHOICES.get(key, ()) else None
        if (
            type(_value(text)) is not type(old)
            or not _WORD.fullmatch(text)
            or (choices and text not in choices)
        ):
            wanted = f"one of {', '.join(choices)}" if choices else f"a value like {old!r}"
            raise ValueError(f"{key} of block {kind!r} must be {wanted}, not {value!r}")
        texts[key] = text
    return adding.ids_of(catalog, [names.joined(kind, texts)])[0]


def other_half(name: str) -> int:
    """For a door or a tall plant, the step in z to its other half; otherwise 0."""
    return {"lower": 1, "upper": -1}.get(names.split(name)[1].get("half", ""), 0)


def support(name: str) -> int:
    """For a block that is not solid, the face of its voxel at which something holds it."""
    reading = names.read(name)
    if reading.form == "vine":
        return next((face for face, side in enumerate(DIRECTIONS) if reading.texts.get(side) == "true"), UP)
    if reading.form in _ON_WALLS or "wall" in reading.stem:
        return reading.pose.face(NORTH)
    return UP if any(word in reading.form + reading.stem for word in _HANGING) else DOWN


def is_derived(catalog: Catalog, name: str) -> bool:
    """Whether a name is that of a registry's imported block, turned, mirrored, opened or closed."""
    return any(catalog.is_defined(other) and name in _relatives(other) for other in _relatives(name))


def in_place_of(catalog: Catalog, old: str, block: int, given: Mapping[str, str]) -> int:
    """The state of `block`'s type that lies as the imported block `old` does, with `given` properties."""
    kind, reading = catalog.type_of(block), names.read(old)
    if kind is None:
        return block
    if kind.imported:
        if not (texts := names.split(kind.name)[1]):
            return block
        shared = {key: text for key, text in names.split(old)[1].items() if key in texts}
        return adding.ids_of(catalog, [names.joined(kind.imported, {**texts, **shared, **given})])[0]
    if reading.form == "liquid" and catalog.is_plain_liquid(kind.name):
        level = liquid_level(reading)
        return block if level == SOURCE_LEVEL else add_level(catalog, kind.name, level)
    if not kind.has_states:
        lies_level = reading.pose.z >> 1 == 2
        is_shaped = TURN in kind.properties or catalog.blocks[block].shape is not None
        return catalog.transformed(block, reading.pose) if lies_level and is_shaped else block
    own = {
        "facing": DIRECTIONS[reading.pose.face(FRONT)],
        "axis": "xyz"[reading.pose.z >> 1],
        "half": "top" if reading.pose.z == DOWN else "bottom",
        "part": {"head": "back"}.get(reading.texts.get("part", "")) or reading.texts.get("half", ""),
        "water": str(SOURCE_LEVEL * (reading.texts.get("waterlogged") == "true")),
    }
    # A game's own property of one of those names keeps the file's meaning.
    built_in = {*kind.orientation.properties, *["part"] * bool(kind.extends), *["water"] * bool(kind.liquid)}
    texts = {**reading.texts, **{key: text for key, text in own.items() if key in built_in}}
    return catalog.ids[kind.name_of(kind.nearest(texts) | kind.checked(given))]


def _relatives(name: str) -> set[str]:
    kind, texts = names.split(name)
    both = [texts | {"open": text} for text in ("true", "false")] if "open" in texts else [texts]
    return {
        names.canonical(names.transformed(names.joined(kind, each), s)) for each in both for s in _UPRIGHT
    }


def _value(text: str) -> Value:
    if text in ("true", "false"):
        return text == "true"
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else text
