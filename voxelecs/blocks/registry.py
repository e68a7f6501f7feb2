"""The registry that gives each kind of block its id."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks import definition, stock
from voxelecs.blocks.definition import Block, BlockLike
from voxelecs.blocks.face_texture import UNTEXTURED_FACE, FaceTexture, read_faces
from voxelecs.blocks.images import Pixels
from voxelecs.blocks.shapes import TURNED_FACE, Shape, looks_the_same_turned, mirror_turn
from voxelecs.blocks.table_builder import TableBuilder
from voxelecs.blocks.tables import ID_COUNT, BlockTables
from voxelecs.blocks.texture_table import TextureTable
from voxelecs.interrupts import uninterrupted

_TURN_SUFFIXES = ("@90", "@180", "@270")


class Blocks:
    """The kinds of block in a world, by name and by id. A new registry holds ``"air"``, id 0, alone.

    ``blocks["stone"]`` is an id, ``"stone" in blocks`` asks, ``len(blocks)`` counts air too, and
    iterating gives the names in order of id. Change a registry on the main thread only.

    Attributes:
        revision: Rises with every change.
    """

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._ids: dict[str, int] = {}
        self._placeholders: set[str] = set()
        self._turns: dict[int, tuple[int, ...]] = {}  # each turn's id -> the ids of all four
        self._builder = TableBuilder()
        self.textures = TextureTable()  # for renderers and exporters, not for games
        self.revision = 0
        self.redefinitions = 0  # how many placeholders have been defined; each makes meshes stale
        self._define(Block("air", "air", (0.0, 0.0, 0.0, 0.0), solid=False))

    @staticmethod
    def default() -> Blocks:
        """A new registry with all the stock blocks."""
        return _all_stock().copy()

    def copy(self) -> Blocks:
        """An independent registry with the same blocks and ids."""
        twin = Blocks.__new__(Blocks)
        for name, value in vars(self).items():
            setattr(twin, name, value if isinstance(value, int) else value.copy())
        return twin

    @uninterrupted
    def add(
        self,
        name: str,
        *,
        color: Iterable[float] | str | None = None,
        texture: object = None,
        kind: str = "opaque",
        light: SupportsIndex | Iterable[SupportsIndex] = (0, 0, 0),
        shape: Shape | str | None = None,
        solid: bool | None = None,
        sway: bool = False,
        height: float | None = None,
        variation: float = 0.0,
        family: BlockLike | None = None,
        turns: bool | None = None,
    ) -> int:
        """Adds a kind of block and returns its id. It works on a running world too.

        Args:
            name: A name not yet in use.
            color: sRGB or sRGB and alpha, from 0 to 1; or CSS, such as ``"teal"`` or ``"#cc1133"``. With a
                texture it is a tint.
            texture: A path, a Panda3D ``Texture``, a Pillow image or a numpy array (top row first); or
                three of them (top, side, bottom); or six (+x, -x, +y, -y, +z, -z); or a mapping with
                keys among ``"all"``, ``"top"``, ``"side"``, ``"bottom"`` and ``"+x"`` to ``"-z"``.
            kind: ``"opaque"``, ``"foliage"`` (cut out by alpha), ``"transparent"`` (blended),
                ``"liquid"`` or ``"model"``.
            light: The red, green and blue light that it gives, 0 to 15 each; or one level, for white.
            shape: A `Shape`, or ``"slab"``, ``"stairs"``, ``"cross"`` or ``"cube"``. It makes a model.
            solid: Whether it stops bodies. By default all but liquids and crossed plants do.
            sway: Whether foliage or a model moves in the wind.
            height: A liquid's surface above the voxel's floor, in voxels; 7/8 by default.
            variation: For ground and plants, from 0 to 1: how much the colour drifts from place to place,
                which hides the texture's repeats. From afar, such a block's sides take its top's colour.
            family: A liquid or transparent block that this one joins with no faces between them.
            turns: Whether to add ``name@90``, ``name@180`` and ``name@270`` too (see `turned`). By
                default a model gets them if a quarter turn changes its shape.

        Raises:
            ValueError: The name is taken, the registry is full, a texture cannot be read, or an
                argument is out of range. Nothing is added.
            TypeError: An argument has the wrong type.
        """
        kind, model = definition.checked_kind_and_shape(kind, shape)
        if sway and kind not in ("foliage", "model"):
            raise ValueError(f"sway is for foliage and models, and kind is {kind!r}")
        if solid is None:
            solid = model.solid if model else kind != "liquid"
        block = Block(
            definition.checked_name(name),
            kind,
            definition.checked_color(color, kind, texture is not None),
            light=definition.checked_light(light),
            shape=model,
            solid=checks.flag(solid, "solid"),
            sway=checks.flag(sway, "sway"),
            height=definition.checked_height(height, kind),
            variation=checks.number(variation, "variation", 0, 1),
            family=None if family is None else self._family_of(family, kind),
        )
        if turns is None:
            turns = model is not None and not looks_the_same_turned(model)
        turn_names = [name + suffix for suffix in _TURN_SUFFIXES] if checks.flag(turns, "turns") else []
        self._check_room([name, *turn_names])
        faces = tuple(read_faces(texture, None, name))
        ids = [self._define(block, faces)]
        for turn_name in turn_names:
            block = dataclasses.replace(block, name=turn_name, shape=block.shape and block.shape.turned())
            faces = tuple(faces[TURNED_FACE.index(face)] for face in range(6))
            ids.append(self._define(block, faces))
        if turns:
            self._turns.update(dict.fromkeys(ids, tuple(ids)))
        return ids[0]

    @uninterrupted
    def ensure(self, name: str) -> int:
        """The id of a block, which is first added from the stock if the registry lacks it.

        Raises:
            ValueError: It is neither here nor a stock block.
        """
        base = definition.checked_name(name).partition("@")[0]
        if base in stock.STOCK and (base not in self._ids or base in self._placeholders):
            arguments = stock.STOCK[base]()
            if "family" in arguments and self.definition(self.ensure(arguments["family"])).kind != "liquid":
                del arguments["family"]  # the game has given that name to something else
            self.add(base, **arguments)
        return self.id_of(name)

    @uninterrupted
    def placeholder(self, name: str) -> int:
        """The id of a name, which is added as an opaque placeholder block if it is unknown.

        A save can hold blocks that the game adds later, or no longer has. A later `add` of the name
        takes over the placeholder's id.
        """
        if definition.checked_name(name) not in self._ids:
            self._check_room([name])
            self._define(Block(name, "opaque", (0.8, 0.3, 0.8, 1.0)))
            self._placeholders.add(name)
        return self._ids[name]

    def is_placeholder(self, block: BlockLike) -> bool:
        """Whether a block still waits for its definition."""
        return self.name(self.id_of(block)) in self._placeholders

    def id_of(self, block: object, argument: str = "block") -> int:
        """The id of a block given by id or by name. Errors call it `argument`.

        Raises:
            ValueError: There is no such block. For a name, the message suggests near ones.
            TypeError: It is neither an integer nor a string.
        """
        if isinstance(block, str):
            found = self._ids.get(block)
            if found is None:
                near = difflib.get_close_matches(block, self._ids)
                hint = f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
                raise ValueError(f"{argument}: there is no block named {block!r}{hint}")
            return found
        if not isinstance(block, (int, np.integer)) or isinstance(block, bool):
            raise TypeError(f"{argument} must be a block's id or name, not {type(block).__name__}")
        if not 0 <= block < len(self._blocks):
            raise ValueError(f"{argument}: there is no block {block}; ids run from 0 to {len(self) - 1}")
        return int(block)

    def name(self, block: BlockLike) -> str:
        """The name of an id."""
        return self._blocks[self.id_of(block)].name

    def definition(self, block: BlockLike) -> Block:
        """A block's kind, colour, light, shape and the rest."""
        return self._blocks[self.id_of(block)]

    def image(self, block: BlockLike, face: int = 3) -> Pixels:
        """The texture of a face (0 +x, 1 -x, 2 +y, 3 -y, 4 +z, 5 -z), before its tint.

        It is read-only RGBA with the top row first, and can be another block's ``texture``.
        """
        index: int = self.textures.face_images.item(self.id_of(block), checks.integer(face, "face", 0, 5))
        return self.textures.images[index]

    def turned(self, block: BlockLike, quarters: SupportsIndex = 1) -> int:
        """The id of a block after quarter turns about z, counter-clockwise from above.

        A block that was added without turns is returned as it is.
        """
        quarters = checks.integer(quarters, "quarters")
        block = self.id_of(block)
        turns = self._turns.get(block)
        return block if turns is None else turns[(turns.index(block) + quarters) % 4]

    def mirrored(self, block: BlockLike, axis: str | int) -> int:
        """The turn of a block that is nearest its mirror image along "x", "y" or "z" (or 0, 1 or 2)."""
        axis = definition.checked_axis(axis, "axis")
        block = self.id_of(block)
        turns = self._turns.get(block)
        if turns is None or axis == 2:
            return block
        shape = self._blocks[turns[0]].shape
        # Mirroring in y is mirroring in x and then a half turn.
        return turns[((mirror_turn(shape) if shape else 0) - turns.index(block) + 2 * axis) % 4]

    @property
    def tables(self) -> BlockTables:
        """The flat arrays that kernels read. Ask on the main thread, and again after adding a block.

        Any thread may read them. Never write to them: other registries may share them.
        """
        return self._builder.tables()

    @property
    def tints(self) -> NDArray[np.uint8]:
        """``[id]``: the RGBA bytes that multiply each block's images. Do not write to it."""
        return self.textures.tints

    def __getitem__(self, block: BlockLike) -> int:
        return self.id_of(block)

    def __contains__(self, block: object) -> bool:
        if isinstance(block, (int, np.integer)):
            return bool(0 <= block < len(self))
        return isinstance(block, str) and block in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._ids))

    def __len__(self) -> int:
        return len(self._blocks)

    def __repr__(self) -> str:
        return f"<Blocks: {len(self)} kinds>"

    def _family_of(self, relative: BlockLike, kind: str) -> int:
        block = self.id_of(relative, "family")
        if kind not in ("liquid", "transparent") or self._blocks[block].kind != kind:
            raise ValueError("family must name a block of the same kind, either liquid or transparent")
        family = self._blocks[block].family
        return block if family is None else family

    def _check_room(self, names: list[str]) -> None:
        new = 0
        for name in names:
            if name not in self._ids:
                new += 1
            elif name not in self._placeholders:
                raise ValueError(f"name: there is already a block named {name!r}")
        if len(self._blocks) + new > ID_COUNT:
            raise ValueError(f"name: no id is left for {names[0]!r}; the limit is {ID_COUNT - 1:,} blocks")

    def _define(self, block: Block, faces: tuple[FaceTexture, ...] = (UNTEXTURED_FACE,) * 6) -> int:
        block_id = self._ids.setdefault(block.name, len(self._blocks))
        if block_id == len(self._blocks):
            self._blocks.append(block)
        else:
            self._placeholders.remove(block.name)
            self._builder.detach()
            self._blocks[block_id] = block
            self.redefinitions += 1
        self.textures.write(block_id, block, faces)
        self._builder.write(block_id, block, self.textures, block_id)
        self.revision += 1
        return block_id


def checked_ids(blocks: Blocks, ids: ArrayLike, argument: str = "blocks") -> NDArray[np.uint16]:
    """The array as uint16 (not copied if it already is), once all its ids are known to exist.

    Raises:
        ValueError: An id is not registered.
        TypeError: The array does not hold integers.
    """
    array: NDArray[Any] = np.asarray(ids)
    if array.size:
        if array.dtype.kind not in "iu":
            raise TypeError(f"{argument} must hold integer block ids, not {array.dtype}")
        blocks.id_of(array.max(), argument)
        if array.dtype.kind == "i":
            blocks.id_of(array.min(), argument)
    return array.astype(np.uint16, copy=False)


@cache
def _all_stock() -> Blocks:
    blocks = Blocks()
    for name in stock.STOCK:
        blocks.ensure(name)
    return blocks
