"""The properties of imported blocks: reading them, changing them, and carrying them over to other blocks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from voxelecs.blocks.imported import minecraft, names
from voxelecs.blocks.imported.forms import liquid_level
from voxelecs.blocks.levels import add_level
from voxelecs.blocks.names import text_of
from voxelecs.blocks.orientation import DIRECTIONS, FRONT, TURN, Value
from voxelecs.blocks.symmetry import ALL, DOWN, IDENTITY, NORTH, UP
from voxelecs.blocks.tables import SOURCE_LEVEL

if TYPE_CHECKING:
    from voxelecs.blocks.catalog import Catalog

_UPRIGHT = [symmetry for symmetry in ALL if symmetry.keeps_z_axis]
_WITH_INVERSES = [(one, other) for one in _UPRIGHT for other in _UPRIGHT if other.after(one) == IDENTITY]
# The sets of properties that a turn or mirror can add to a name which leaves them at their defaults.
_ADDED = (("facing",), ("axis",), ("hinge",), ("facing", "hinge"), ("half",), ("facing", "half"), ("type",))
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
    return catalog.imported_id(names.joined(kind, texts))


def ensured(catalog: Catalog, name: str) -> int:
    """The id of a name that a game has written. Properties that it leaves out get their defaults."""
    kind, texts = names.split(name)
    if not (minecraft.TYPE_NAME.fullmatch(kind) or kind in catalog.imported) or not all(
        map(_WORD.fullmatch, (*texts, *texts.values()))
    ):
        raise ValueError(f"name: {name!r} is not of the form namespace:type[key=value,...]")
    for key, choices in _CHOICES.items():
        if texts.get(key, choices[0]) not in choices:
            raise ValueError(
                f"{key} of block {kind!r} must be one of {', '.join(choices)}, not {texts[key]!r}"
            )
    if kind.startswith("minecraft:") and not catalog.is_defined(names.canonical(name)):
        texts = minecraft.with_defaults(kind.removeprefix("minecraft:"), texts)
    return catalog.imported_id(names.joined(kind, texts))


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
    kind, texts = names.split(name)
    is_open = texts.get("open")
    for text in ("true", "false") if is_open in ("true", "false") else (None,):
        start = names.joined(kind, texts | {"open": text}) if text else name
        for symmetry, inverse in _WITH_INVERSES:
            moved = names.canonical(names.transformed(start, symmetry))
            # A turn may have added a property that the block's name leaves out.
            own, properties = names.split(moved)
            shorter = (
                names.joined(own, {k: v for k, v in properties.items() if k not in keys}) for keys in _ADDED
            )
            for other in filter(catalog.is_defined, {moved, *shorter}):
                # Many spellings may lead to one block, so turning it back must give this spelling.
                if names.canonical(names.transformed(other, inverse)) == start:
                    return name == names.canonical(name)
    return False


def in_place_of(catalog: Catalog, old: str, block: int, given: Mapping[str, str]) -> int:
    """The state of `block`'s type that lies as the imported block `old` does, with `given` properties."""
    kind, reading = catalog.type_of(block), names.read(old)
    if kind is None:
        return block
    if kind.imported:
        texts, is_alike = names.split(kind.name)[1], names.read(kind.name).form == reading.form != "cube"
        shared = {key: text for key, text in names.split(old)[1].items() if is_alike or key in texts}
        return catalog.imported_id(names.joined(kind.imported, {**texts, **shared, **given}))
    if reading.form == "slab" and reading.texts.get("type") == "double" and catalog.blocks[block].shape:
        return catalog.imported_id(old)  # half a block would leave a gap
    if reading.form == "liquid" and catalog.is_plain_liquid(kind.name):
        level = liquid_level(reading)
        return block if level == SOURCE_LEVEL else add_level(catalog, kind.name, level)
    if not kind.has_states:
        is_shaped = TURN in kind.properties or catalog.blocks[block].shape is not None
        return catalog.transformed(block, reading.pose) if reading.pose.keeps_z_axis and is_shaped else block
    own = {
        "facing": DIRECTIONS[reading.pose.face(FRONT)],
        "axis": "xyz"[reading.pose.z >> 1],
        "half": "top" if reading.pose.z == DOWN else "bottom",
        "part": {"head": "back"}.get(reading.texts.get("part", "")) or reading.texts.get("half", ""),
        "corner": reading.texts.get("shape", ""),
        "water": str(SOURCE_LEVEL * (reading.texts.get("waterlogged") == "true")),
    }
    # A game's own property of one of those names keeps the file's meaning.
    built_in = {*kind.orientation.properties, *["part"] * bool(kind.extends), *["water"] * bool(kind.liquid)}
    built_in |= {"corner"} if kind.corners else set()
    texts = {**reading.texts, **{key: text for key, text in own.items() if key in built_in}}
    return catalog.ids[kind.name_of(kind.nearest(texts) | kind.checked(given))]


def _value(text: str) -> Value:
    if text in ("true", "false"):
        return text == "true"
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else text
