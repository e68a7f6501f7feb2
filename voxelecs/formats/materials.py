"""What a model's cells are made of, and which blocks that means."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from voxelecs import checks
from voxelecs.blocks.names import ImportedName, parse_name
from voxelecs.blocks.registry import Blocks, in_place_of
from voxelecs.blocks.stock import DEFAULT_NAMES, EXTRA_NAMES, SMOOTH_TWINS
from voxelecs.blocks.symmetry import IDENTITY, Symmetry
from voxelecs.blocks.tables import ID_COUNT, BlockTables

Color = tuple[int, int, int, int]

# Blocks have no refraction or highlights, so glass with a lower alpha would be invisible.
_LEAST_ALPHA = 48
_MAX_STOCK_STATES = 720  # the stairs, with one set of mirror images
_MAX_PLAIN_IDS = 8  # four turns of a plain block, and their mirror images
_COLOR_NAME = re.compile(r"#([0-9a-f]{6}(?:[0-9a-f]{2})?)(?:\*(1[0-5]|[1-9]))?|smooth_#([0-9a-f]{6})")
_COLOR_KEY = re.compile(r"#[0-9a-fA-F]{6}")


class Material(NamedTuple):
    """One kind of cell in a `Model`.

    Attributes:
        color: sRGB and opacity, from 0 to 255. Anything less than opaque is glass.
        glow: The level of light that it gives, from 0 to 15.
        name: The block that it was copied from, or its name in a Minecraft or Luanti file; otherwise None.
        slot: Its colour index in a `.vox` palette, from 1 to 255, if it came from one.
    """

    color: Color
    glow: int = 0
    name: str | None = None
    slot: int | None = None

    @property
    def glass(self) -> bool:
        """Whether it is see-through."""
        return self.color[3] < 255

    @property
    def color_name(self) -> str:
        """The name of the block made from it: `#rrggbb`, then the opacity if glass, then `*level` if lit."""
        digits = bytes(self.color if self.glass else self.color[:3]).hex()
        return f"#{digits}*{self.glow}" if self.glow else f"#{digits}"


class _SmoothName(str):
    """The name of a smooth block. A game's own cube may have that of a stock one."""

    __slots__ = ()


class _StateName(str):
    """The name of a state. A plain block's may look the same, and must not be taken for one."""

    __slots__ = ()


BlockMapping = Mapping[Any, int | str | None] | Callable[[Material], int | str | None]
"""Which block each material becomes. See `Model.to_array`."""


def material_of(blocks: Blocks, block: int, tables: BlockTables | None = None) -> Material:
    """Return the material that stands for a block: its name, and the colour of its top.

    Given the registry's `tables`, any thread may call it.
    """
    tables = blocks.tables if tables is None else tables
    red, green, blue, alpha = tables.color[block, 4].tolist()
    name = blocks.catalog.marked_name(block)
    if type(name) is str and blocks.catalog.state_type_of(block):
        name = _StateName(name)
    elif type(name) is str and blocks.definition(block).smooth:
        name = _SmoothName(name)
    return Material((red, green, blue, alpha), int(tables.light[block].max()), name)


def imported_material(name: str) -> Material:
    """Return the material of a block in a Minecraft or Luanti file. Any thread may call it."""
    from voxelecs.blocks.imported.materials import color_of, light_of

    return Material(color_of(name), max(light_of(name)), ImportedName(name))


def smooth_color_material(rgb: Sequence[int]) -> Material:
    """Return a material that becomes smooth ground of one colour."""
    red, green, blue = map(int, rgb)
    return Material((red, green, blue, 255), 0, f"smooth_#{bytes((red, green, blue)).hex()}")


def color_block(blocks: Blocks, name: str) -> int | None:
    """Return the id of a block named after a colour, adding it if need be; None for any other name.

    The name is the whole definition, so such blocks come back from a save or an edit record with no help
    from the game.
    """
    match = _COLOR_NAME.fullmatch(name)
    if match is None:
        return None
    if name in blocks and not blocks.is_placeholder(name):
        return blocks[name]
    if match[3]:
        return blocks.add(name, color=f"#{match[3]}", smooth=True)
    *rgb, alpha = bytes.fromhex(match[1].ljust(8, "f"))
    glow, brightest = int(match[2] or 0), max(rgb)
    return blocks.add(
        name,
        color=[channel / 255 for channel in (*rgb, max(alpha, _LEAST_ALPHA))],
        kind="opaque" if alpha == 255 else "transparent",
        light=[round(glow * channel / brightest) if brightest else glow for channel in rgb],
    )


def scratch_registry(blocks: Blocks | None, mapping: BlockMapping | None = None) -> Blocks:
    """Return a registry that a model's blocks can be added to, without changing the game's."""
    if blocks is not None and not isinstance(blocks, Blocks):
        raise TypeError(f"blocks must be a Blocks, not {type(blocks).__name__}")
    return blocks.copy() if blocks else Blocks() if mapping is None else Blocks.default()


def block_ids(
    materials: Sequence[Material], blocks: Blocks, mapping: BlockMapping | None, symmetry: Symmetry = IDENTITY
) -> list[int]:
    """Return a block for each material, turned or mirrored. It adds those that `blocks` lacks, or none."""
    if not isinstance(blocks, Blocks):
        raise TypeError(f"blocks must be a Blocks, not {type(blocks).__name__}")
    choose = _chooser(mapping, blocks)
    names, imported = {}, {}  # each by the material's number
    for number, material in enumerate(materials):
        choice, name = choose(material), material.name
        if choice is None and isinstance(name, ImportedName):
            if blocks.catalog.imports(name):
                imported[number] = name
                continue
            choice = parse_name(name)[-1].type
        if choice is not None:
            block = blocks.id_of(choice, "mapping")
            if isinstance(name, _StateName | ImportedName):
                block = in_place_of(blocks, name, choice)
            name = blocks.name(block)
        elif name is None or _ids_to_add(blocks, name) is None:
            name = material.color_name
        names[number] = name
    lacking = {name for name in names.values() if name not in blocks}
    needs = {parse_name(name)[-1].type: _ids_to_add(blocks, name) or 0 for name in lacking}
    turned = turned_names(imported.values(), symmetry) if imported else []
    new = {name for name in turned if not blocks.catalog.is_defined(name)}
    if len(blocks) + sum(needs.values()) + len(new) > ID_COUNT:
        raise ValueError(
            f"the model needs {len(lacking) + len(new):,} new blocks and only "
            f"{ID_COUNT - len(blocks):,} ids are left; give a mapping"
        )
    ids: dict[int, int] = {}
    if imported:
        from voxelecs.blocks.imported.adding import ids_of

        ids.update(zip(imported, ids_of(blocks.catalog, turned, report=True), strict=True))
    for number, name in names.items():
        ids[number] = blocks.catalog.transformed(_block_named(blocks, name), symmetry)
    return [ids[number] for number in range(len(materials))]


def turned_names(names: Iterable[str], symmetry: Symmetry) -> list[str]:
    """Return the names that a registry gives to some imported blocks after a turn or mirror."""
    from voxelecs.blocks.imported.names import canonical, transformed

    return [canonical(transformed(name, symmetry)) for name in names]


def _ids_to_add(blocks: Blocks, name: str) -> int | None:
    """The most ids that it takes to have a copied block; None if the registry cannot have it."""
    if name in blocks:
        return 0
    if _COLOR_NAME.fullmatch(name) or (isinstance(name, _SmoothName) and name in SMOOTH_TWINS.values()):
        return 1
    parts = parse_name(name)[-1]
    kind, plain = blocks.catalog.types.get(parts.type), name.removesuffix(parts.extra.suffix)
    if isinstance(name, _StateName):
        if kind is None:
            return _MAX_STOCK_STATES if parts.type in EXTRA_NAMES else None
        return kind.count if kind.has_states else None
    is_stock = parts.type in DEFAULT_NAMES and plain in _stock_names()
    return _MAX_PLAIN_IDS if is_stock or plain in blocks else None


@cache
def _stock_names() -> frozenset[str]:
    return frozenset(Blocks.default())


def _block_named(blocks: Blocks, name: str) -> int:
    block = color_block(blocks, name)
    if block is not None:
        return block
    if name in blocks:
        return blocks[name]
    parts = parse_name(name)[-1]
    first = blocks.ensure(parts.type)
    if isinstance(name, _StateName):
        # The type may have other properties here than where the model was copied. This finds the nearest.
        return blocks.placeholder(name)
    # The game's own block of this name may have been added without turns.
    return blocks.turned(blocks.catalog.transformed(first, parts.extra), parts.turn)


def _chooser(mapping: BlockMapping | None, blocks: Blocks) -> Callable[[Material], int | str | None]:
    if mapping is None:
        return lambda material: None
    if not isinstance(mapping, Mapping):
        if not callable(mapping):
            raise TypeError(f"mapping must be a dict or a function, not {type(mapping).__name__}")
        return mapping
    table = {_key(key): block for key, block in mapping.items() if block is not None}
    for block in table.values():
        blocks.id_of(block, "mapping")

    def choose(material: Material) -> int | str | None:
        name = material.name
        keys: tuple[object, ...] = (name,)
        if isinstance(name, ImportedName):
            of_type = parse_name(name)[-1].type
            keys += (*turned_names([name], IDENTITY), of_type, of_type.removeprefix("minecraft:"))
        elif isinstance(name, _StateName):
            keys += (parse_name(name)[-1].type,)
        keys += (material.slot, material.color, material.color[:3])
        return next((table[key] for key in keys if key in table), None)

    return choose


def _key(key: Any) -> object:
    if isinstance(key, str):
        return tuple(bytes.fromhex(key[1:])) if _COLOR_KEY.fullmatch(key) else key
    if not isinstance(key, tuple):
        return checks.integer(key, "a palette index in mapping", 1, 255)
    if len(key) not in (3, 4):
        raise ValueError(f"a colour in mapping must have 3 or 4 channels, not {key!r}")
    return tuple(checks.integer(channel, "each channel of a colour in mapping", 0, 255) for channel in key)
