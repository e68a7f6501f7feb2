"""The registry that gives each kind of block its id."""

from __future__ import annotations

import copy
import difflib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks import definition, stock
from voxelecs.blocks.block_type import Layer, State, declared_type, plain_type
from voxelecs.blocks.catalog import Catalog, Looks
from voxelecs.blocks.definition import Block, BlockLike
from voxelecs.blocks.images import Pixels
from voxelecs.blocks.levels import add_level, levels_of, source_of
from voxelecs.blocks.looks import DEFAULTS, Arguments, level_height, read_arguments
from voxelecs.blocks.names import ImportedName, level_names, parse_name, split_level
from voxelecs.blocks.orientation import Value
from voxelecs.blocks.shapes import Shape, looks_the_same_turned
from voxelecs.blocks.symmetry import IDENTITY, MIRRORS, QUARTER_TURNS
from voxelecs.blocks.tables import BlockTables
from voxelecs.interrupts import uninterrupted

Levels = SupportsIndex | Iterable[SupportsIndex]
ShapeLike = Shape | str | Sequence[Any]
Variant = Callable[..., Mapping[str, Any] | None]


class Blocks:
    """The kinds of block in a world, by name and by id. A new registry holds ``"air"``, id 0, alone.

    ``blocks["stone"]`` is an id, ``"stone" in blocks`` asks, ``len(blocks)`` counts air too, and
    iterating gives the names in order of id. Change a registry on the main thread only.

    A *type* with properties has an id for each *state*, named like ``furnace[facing=east,lit=true]``. A name
    may leave out properties, or all of the brackets, to get their first values.
    """

    def __init__(self) -> None:
        self._use(Catalog(), {})

    def _use(self, catalog: Catalog, facts: dict[str, dict[str, Any]]) -> None:
        self.catalog, self.textures = catalog, catalog.textures  # for the library, not for games
        self._blocks, self._ids, self._facts = catalog.blocks, catalog.ids, facts

    @staticmethod
    def default() -> Blocks:
        """A new registry with the stock blocks that have no states. `ensure` adds the others."""
        return _default_blocks().copy()

    def copy(self) -> Blocks:
        """An independent registry with the same blocks and ids."""
        twin = copy.copy(self)
        twin._use(self.catalog.copy(), {name: dict(facts) for name, facts in self._facts.items()})  # noqa: SLF001
        return twin

    @uninterrupted
    def add(
        self,
        name: str,
        *,
        color: Iterable[float] | str | None = None,
        texture: object = None,
        kind: str = "opaque",
        light: Levels = (0, 0, 0),
        shape: ShapeLike | None = None,
        solid: bool | None = None,
        sway: bool = False,
        height: float | None = None,
        variation: float = 0.0,
        family: BlockLike | None = None,
        turns: bool | None = None,
        glow: object = None,
        absorb: Levels = (0, 0, 0),
        collision: float | Shape | Sequence[Any] | None = None,
        climbable: bool = False,
        friction: float = 1.0,
        speed: float = 1.0,
        resistance: float | None = None,
        smooth: bool = False,
        facts: Mapping[str, Any] | None = None,
        states: Mapping[str, Iterable[Value]] | None = None,
        variant: Variant | None = None,
        orientation: str | None = None,
        halves: bool = False,
        hinged: bool = False,
        mounted: bool = False,
        connects: str | Sequence[str] | None = None,
        arm: ShapeLike | None = None,
        corners: bool = False,
        extends: str | None = None,
        waterlogs: bool | BlockLike = False,
    ) -> int:
        """Adds a block, or a type and all its states, and returns the first id. It works on a running world.

        Args:
            name: A name not yet in use.
            color: sRGB or sRGB and alpha, from 0 to 1; or CSS, such as ``"teal"`` or ``"#cc1133"``. With a
                texture it is a tint.
            texture: A path, a Panda3D ``Texture``, a Pillow image or a numpy array (top row first); or
                three of them (top, side, bottom); or six (+x, -x, +y, -y, +z, -z); or a mapping with
                keys among ``"all"``, ``"top"``, ``"side"``, ``"bottom"`` and ``"+x"`` to ``"-z"``.
                An `Animation` or a `RandomTexture` can stand for any image.
            kind: ``"opaque"``, ``"foliage"`` (cut out by alpha), ``"transparent"`` (blended),
                ``"liquid"`` or ``"model"``.
            light: The red, green and blue light that it gives, 0 to 15 each; or one level, for white.
            shape: A `Shape`; or ``"slab"``, ``"stairs"``, ``"cross"`` or ``"cube"``; or a list of boxes
                `(lo, hi)`. It makes a model, which is blended if `kind` is ``"transparent"``.
            solid: Whether it stops bodies. By default all but liquids and crossed plants do.
            sway: Whether foliage or a model moves in the wind.
            height: A liquid's surface above the voxel's floor, in voxels; 7/8 by default.
            variation: For ground and plants, from 0 to 1: how much the colour drifts from place to place,
                which hides the texture's repeats. From afar, such a block's sides take its top's colour.
            family: A liquid or transparent block that this one joins with no faces between them.
            turns: For a block with no states, whether to add ``name@90``, ``name@180`` and ``name@270`` too
                (see `turned`). By default a model gets them if a quarter turn changes its shape.
            glow: A mask, given like `texture`, that is white where the block is drawn unlit.
            absorb: The levels that light loses on entering it, beyond the usual one: red, green and blue,
                or one number for all. Sky light loses the least of the three.
            collision: What stops bodies, in place of its shape: boxes, which may reach up to 1.5; or a height
                up to 1.5, to which the footprint of its shape is raised.
            climbable: Whether a body in its voxel can climb.
            friction: The grip of a body that stands on it, from 0.001 to 1.
            speed: What a body's pace on it is multiplied by, from 0.01 to 10.
            resistance: How much of an explosion's strength it withstands and absorbs, or `math.inf` for an
                unbreakable block. By default 1, or 0 if it is neither solid nor a liquid. Stone has 2.
            smooth: Whether it is smooth ground, which takes its shape from `world.density`. It shows its top
                texture where it is flat, and its side on cliffs.
            facts: The game's own facts about it: see `facts`.
            states: The values of each of its own properties: bools, ints or words. The first is the default.
            variant: A function that takes some properties by name, and returns the arguments that differ for
                them: any from `color` to `smooth` but `turns`, or `arm`. It describes the block facing
                south.
            orientation: ``"facing4"`` or ``"facing6"`` (the property `facing`), ``"axis"`` (`axis`) or
                ``"rotation24"`` (`facing` and `roll`). Describe the block with its front towards -y, the
                south, or along z. Its shape and textures are turned for each state.
            halves: Adds `half`, ``"bottom"`` or ``"top"``: upside down, as for slabs and stairs.
            hinged: Adds `hinge`, ``"left"`` or ``"right"``: mirrored in x, as for doors.
            mounted: Whether `world.state_for` puts its back to the clicked surface, as for ladders, and not
                its front to the player.
            connects: A group's name, or several. It joins solid sides and the blocks that share a group, and
                gets `north`, `east`, `south` and `west`. With an orientation it only lets others join its
                left and right, as a gate does.
            arm: The shape that it gains towards the north, and likewise on each other side that is joined.
            corners: Adds `corner`, which follows the other such blocks beside it, as for stairs.
            extends: ``"up"``, ``"back"`` or ``"right"``: it fills a second voxel there, and gets `part`.
            waterlogs: True, or a liquid other than water: a model that can stand in it. Adds `water`, from 0
                for dry to 8 for a source.

        Raises:
            ValueError: The name is taken, there are too many states or blocks, a texture cannot be read, or
                an argument is out of range. Nothing is added.
            TypeError: An argument has the wrong type.
        """
        given = {key: value for key, value in locals().items() if key in DEFAULTS}
        if not isinstance(facts, Mapping | None):
            raise TypeError(f"facts must be a dict, not {facts!r}")
        name, liquid = definition.checked_name(name), self._liquid_name(waterlogs)
        arguments = self._read(
            name, {key: value for key, value in given.items() if value is not DEFAULTS[key]}
        )
        new = declared_type(
            name, states, orientation, halves, hinged, connects, corners, extends, liquid, mounted
        )
        if new is None:
            if turns is None:
                turns = "shape" in arguments and not looks_the_same_turned(arguments["shape"])
            new = plain_type(name, checks.flag(turns, "turns"))
        elif turns:
            raise ValueError("turns is for a block with no states; give orientation='facing4'")
        new = new.with_layer(Layer((), {(): arguments}))
        self.catalog.check_count(new)
        if variant is not None:
            new = new.with_variant(variant, lambda given: self._read(name, given))
        lacks_liquid = liquid is not None and not self.catalog.is_defined(liquid)
        looks = self._checked_families(self.catalog.plan(new, spare=lacks_liquid))
        if liquid is not None:
            self.ensure(liquid)
        block = self.catalog.add(new, looks)
        if facts:
            self.facts(block).update(facts)
        return block

    @uninterrupted
    def redefine(self, block: BlockLike, *, variant: Variant | None = None, **arguments: Any) -> None:
        """Changes how a block looks or behaves, on a running world too. Its id and other arguments stay.

        It changes all the block's `variants`, and overrides what an earlier `variant` gave. Every loaded
        chunk is then meshed again, so it is not for animation.

        Args:
            block: Any block but air or a placeholder. A name such as ``"furnace[lit=true]"`` limits the
                change to those states.
            variant: As for `add`.
            **arguments: Any that a `variant` may return. None brings back an argument's default.

        Raises:
            ValueError: As `add`; or it would turn foliage or a liquid into another kind or back, which
                generators and rules depend on. Nothing is changed.
        """
        texts = parse_name(block)[-1].texts if isinstance(block, str) else None
        if self.catalog.imported_type(self.id_of(block)) and variant is None:
            self._redefine_imported(self.matching(block) if texts else self.variants(block), arguments)
            return
        catalog, block = self.catalog, self.id_of(block)
        if (old := catalog.type_of(block)) is None:
            raise ValueError(f"block: {self.name(block)!r} has no definition to change")
        read = self._read(old.name, {k: DEFAULTS.get(k) if v is None else v for k, v in arguments.items()})
        only = old.checked(texts) if texts and old.has_states else {}
        if only and variant is not None:
            raise ValueError(f"variant is for a whole type, so give the block as {old.name!r}")
        chosen = {tuple(each.values()): read if each == only else {} for each in old.combinations(only)}
        new = old.with_layer(Layer(tuple(only), chosen))
        if variant is not None:
            new = new.with_variant(variant, lambda given: self._read(old.name, given))
        plans = [(new, catalog.plan_again(new))]
        source = plans[0][1][0][1].block
        if self._blocks[block].kind == "liquid":
            for level, each in levels_of(self.catalog, old.name).items():
                own = read | {"height": level_height(source, level)} if "height" in read else read
                changed = catalog.types[each].with_layer(Layer((), {(): own}))
                plans.append((changed, catalog.plan_again(changed)))
            if read.keys() & {"light", "absorb", "height"}:  # what a model takes from its liquid
                wet = [each for each in catalog.types.values() if each.liquid == old.name]
                plans += [(each, catalog.plan_again(each)) for each in wet]
        check_kinds_stay(catalog, old.name, self._checked_families(plans[0][1]))
        for plan in plans:
            catalog.replace(*plan)

    def use_textures(self, folder: str | os.PathLike[str]) -> None:
        """Gives blocks from Minecraft and Luanti files the PNG files of a folder that are named after them.

        It changes those that the registry has, and those that it gains later. The files may lie in folders
        below it, as in an unpacked resource pack. A save does not hold them, so call it in each run.

        Raises:
            ValueError: There is no such folder, it has no PNG file, or one that a block needs cannot be read.
                Nothing is changed.
        """
        from voxelecs.blocks.imported.adding import use_pictures
        from voxelecs.blocks.imported.pictures import PictureFolder

        use_pictures(self.catalog, PictureFolder(folder))

    @uninterrupted
    def ensure(self, name: str) -> int:
        """The id of a block, which is first added if the registry lacks it.

        It adds stock blocks, any liquid's levels, such as ``oil_3``, the names that `mirrored` makes, and
        the Minecraft blocks whose looks it knows, such as ``minecraft:oak_stairs[facing=east]``.

        Raises:
            ValueError: It is neither here nor one of those.
        """
        catalog, base = self.catalog, parse_name(definition.checked_name(name))[-1].type
        if name == base and catalog.imported.get(base):
            return self.id_of(name)
        if catalog.imports(ImportedName(name) if _is_in_minecraft(name) else name):
            from voxelecs.blocks.imported.states import ensured

            return ensured(catalog, name)
        if not catalog.is_defined(name) and not catalog.is_defined(base):
            source, level = split_level(base)
            if (
                source in stock.NAMES
                and not catalog.is_defined(source)
                and (not level or source in stock.LIQUIDS)
            ):
                self._add_stock(source)
            if level and self.catalog.is_plain_liquid(source):
                add_level(self.catalog, source, level)
            elif level and source == "water":  # the game has given that name to something else
                self.add(base, **stock.arguments_of(source), height=level * 7 / 64)
        state = None if name in self._ids else catalog.state_named(name)
        return self.id_of(name) if state is None else catalog.id_of_state(state)

    @uninterrupted
    def liquid_levels(self, liquid: BlockLike) -> list[int]:
        """The ids of ``name_1`` to ``name_7`` and then of the liquid itself. It adds those that are missing.

        Raises:
            ValueError: It is not a liquid, or has states.
        """
        name = self.name(liquid)
        if not self.catalog.is_plain_liquid(name):
            raise ValueError(f"block must be a liquid with no states to have levels, and {name!r} is not")
        self.catalog.check_room(name, sum(each not in self._ids for each in level_names(name)))
        return [*(add_level(self.catalog, name, level) for level in range(1, 8)), self._ids[name]]

    @uninterrupted
    def placeholder(self, name: str) -> int:
        """The id of a name, which is added as an opaque placeholder block if it is unknown.

        A save can hold blocks that the game adds later, or no longer has. A later `add` of the name
        takes over the placeholder's id. For a state of a type whose properties have changed, it gives the
        nearest state that the type has now.
        """
        return self.catalog.saved_id(definition.checked_name(name))

    def is_placeholder(self, block: BlockLike) -> bool:
        """Whether a block still waits for its definition."""
        return self.name(block) in self.catalog.placeholders

    def id_of(self, block: object, argument: str = "block") -> int:
        """The id of a block given by id or by name. Errors call it `argument`.

        Raises:
            ValueError: There is no such block. For a name, the message suggests near ones.
            TypeError: It is neither an integer nor a string.
        """
        if isinstance(block, str):
            found = self._ids.get(block)
            return self._id_of_partial_name(block, argument) if found is None else found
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

    def state(self, block: BlockLike, /, **properties: Value) -> int:
        """The id of `block`, a type's name or any of its states, with some properties changed.

        Raises:
            ValueError: The type has no such property or value. The message lists those that it has.
        """
        catalog, block = self.catalog, self.id_of(block)
        if catalog.imported_type(block):
            from voxelecs.blocks.imported import states

            return states.changed(catalog, block, properties)
        state, kind = catalog.states[block], catalog.type_of(block) or plain_type(self.name(block), False)
        if properties and self.is_placeholder(block):
            raise ValueError(
                f"{self.name(block)!r} is a placeholder from a save; first add or ensure its type"
            )
        changes = kind.checked(properties)
        return block if state is None else self._ids[kind.name_of({**state.values, **changes}, state.extra)]

    def type_of(self, block: BlockLike) -> str:
        """The name of a state's type. For a block with no states, its own name."""
        block = self.id_of(block)
        return self.catalog.state_type_of(block) or self._blocks[block].name

    def properties(self, block: BlockLike) -> dict[str, Any]:
        """A new dict of a state's properties. It is empty for a block with no states."""
        state = self.catalog.states[self.id_of(block)]
        if state and self.catalog.types[state.type].imported:
            from voxelecs.blocks.imported import states

            return states.properties(state.type)
        return dict(state.values) if state and self.catalog.types[state.type].has_states else {}

    def variants(self, block: BlockLike) -> list[int]:
        """All the ids of a block's type; with no states, its turns and mirrors, or a liquid's levels."""
        name, members = self._group_name(self.id_of(block)), self.catalog.members
        if self.catalog.imported_type(self.id_of(block)):
            return list(self.catalog.imported[name])
        if name not in members:
            return [self.id_of(block)]
        return [each for kind in (name, *levels_of(self.catalog, name).values()) for each in members[kind]]

    def matching(self, block: object, argument: str = "block") -> list[int]:
        """The ids that a block means in a rule, a filter or a search. Errors call it `argument`.

        A type's name means all its states, and ``"door[open=true]"`` those with that value. An id, or the
        name of a block with no states, means that block alone.
        """
        catalog, one = self.catalog, self.id_of(block, argument)
        kind = catalog.type_of(one)
        if kind is not None and kind.imported and isinstance(block, str):
            from voxelecs.blocks.imported import states

            return states.matching(catalog, block)
        if kind is None or not kind.has_states or not isinstance(block, str):
            return [one]
        if not (wanted := kind.checked(parse_name(block)[-1].texts or {}).items()):
            return list(catalog.members[kind.name])
        found = ((each, catalog.states[each]) for each in catalog.members[kind.name])
        return [each for each, state in found if state and wanted <= state.values.items()]

    def facts(self, block: BlockLike) -> dict[str, Any]:
        """The game's own dict about a block, such as its hardness and drops. All its `variants` share it.

        Change it in place. The library neither reads nor saves it.
        """
        return self._facts.setdefault(self._group_name(self.id_of(block)), {})

    def waterlogs(self, block: BlockLike) -> int | None:
        """The id of the liquid in which a block's type can stand, or None."""
        kind = self.catalog.type_of(self.id_of(block))
        return None if kind is None or kind.liquid is None or kind.imported else self._ids[kind.liquid]

    def turned(self, block: BlockLike, quarters: SupportsIndex = 1) -> int:
        """The id of a block after quarter turns about z, counter-clockwise from above.

        A block with neither turns, an orientation nor arms is returned as it is.
        """
        return self.catalog.transformed(
            self.id_of(block), QUARTER_TURNS[checks.integer(quarters, "quarters") % 4]
        )

    def mirrored(self, block: BlockLike, axis: str | int) -> int:
        """The id of a block's mirror image along "x", "y" or "z" (or 0, 1 or 2).

        If none of its turns or states looks like that, one is added, with a name such as ``slab@+x+y-z``. It
        has the same type and is saved like any other.
        """
        return self.catalog.transformed(self.id_of(block), MIRRORS[definition.checked_axis(axis, "axis")])

    @property
    def revision(self) -> int:
        """Rises with every change."""
        return self.catalog.revision

    @property
    def redefinitions(self) -> int:
        """How often an id in use has been given a new definition. Each time makes meshes stale."""
        return self.catalog.redefinitions

    @property
    def tables(self) -> BlockTables:
        """The flat arrays that kernels read. Ask on the main thread, and again after adding a block.

        Any thread may read them. Never write to them: other registries may share them.
        """
        return self.catalog.builder.tables()

    @property
    def tints(self) -> NDArray[np.uint8]:
        """``[id]``: the RGBA bytes that multiply each block's images. Do not write to it."""
        return self.textures.tints

    def __getitem__(self, block: BlockLike) -> int:
        return self.id_of(block)

    def __contains__(self, block: object) -> bool:
        if isinstance(block, (int, np.integer)):
            return bool(0 <= block < len(self))
        try:
            return isinstance(block, str) and (block in self._ids or self._find_state(block) is not None)
        except ValueError:
            return False

    def __iter__(self) -> Iterator[str]:
        return iter([block.name for block in self._blocks])

    def __len__(self) -> int:
        return len(self._blocks)

    def __repr__(self) -> str:
        return f"<Blocks: {len(self)} kinds>"

    def _find_state(self, name: str) -> int | None:
        if self.catalog.imported and self.catalog.imports(name):
            from voxelecs.blocks.imported import states

            return next(iter(states.matching(self.catalog, name)), None)
        state = self.catalog.state_named(name)
        return state and self._ids.get(self.catalog.types[state.type].name_of(state.values, state.extra))

    def _id_of_partial_name(self, name: str, argument: str) -> int:
        try:
            found = self._find_state(name)
        except ValueError as error:
            raise ValueError(f"{argument}: {error}") from None
        if found is not None:
            return found
        base = parse_name(name)[-1].type
        if base in stock.NAMES and base not in self._ids:
            hint = f"; add the stock block with blocks.ensure({base!r})"
        elif _is_in_minecraft(name):
            hint = f"; add it with blocks.ensure({name!r})"
        else:
            near = difflib.get_close_matches(name, dict.fromkeys(map(self.type_of, range(len(self)))))
            hint = f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise ValueError(f"{argument}: there is no block named {name!r}{hint}")

    def _redefine_imported(self, states: list[int], arguments: Mapping[str, Any]) -> None:
        """Each state is a type of its own."""
        catalog, given = self.catalog, {k: DEFAULTS.get(k) if v is None else v for k, v in arguments.items()}
        layer = Layer((), {(): self._read(self.type_of(states[0]), given)})
        kinds = [catalog.types[self.name(state)].with_layer(layer) for state in states]
        plans = [(kind, self._checked_families(catalog.plan_again(kind))) for kind in kinds]
        for kind, looks in plans:
            check_kinds_stay(catalog, kind.name, looks)
        for plan in plans:
            catalog.replace(*plan)

    def _read(self, name: str, given: Mapping[str, Any]) -> Arguments:
        return read_arguments(name, given, self._family_of)

    def _family_of(self, relative: object, argument: str) -> int:
        block = self.id_of(relative, argument)
        family = self._blocks[block].family
        return block if family is None else family

    def _checked_families(self, looks: Looks) -> Looks:
        for _, (block, _) in looks:
            if block.family is not None:
                kinds = {"transparent" if b.blended else b.kind for b in (block, self._blocks[block.family])}
                if kinds not in ({"liquid"}, {"transparent"}):
                    raise ValueError(
                        "family must name a block of the same kind, either liquid or transparent"
                    )
        return looks

    def _liquid_name(self, waterlogs: object) -> str | None:
        if waterlogs is False or waterlogs is None:
            return None
        name = "water" if waterlogs is True else waterlogs
        if name in stock.LIQUIDS and not self.catalog.is_defined(str(name)):
            return str(name)
        name = self.name(self.id_of(name, "waterlogs"))
        if not self.catalog.is_plain_liquid(name):
            raise ValueError(f"waterlogs needs a liquid with no states, and {name!r} is not one")
        return name

    def _group_name(self, block: int) -> str:
        """The name that all of a block's variants have in common."""
        kind = self.catalog.type_of(block)
        return (
            self._blocks[block].name if kind is None else kind.imported or source_of(self.catalog, kind.name)
        )

    def _add_stock(self, name: str) -> None:
        arguments = stock.arguments_of(name)
        if (
            "waterlogs" in arguments
            and self.catalog.is_defined("water")
            and not self.catalog.is_plain_liquid("water")
        ):
            del arguments["waterlogs"]  # the game has given that name to something else
        self.add(name, **arguments)
        if name == "lava":  # a save may hold its flow before the game asks for the rule
            self.liquid_levels(name)


def check_kinds_stay(catalog: Catalog, name: str, looks: Looks) -> None:
    """Raises `ValueError` if a type's new looks turn foliage or a liquid into another kind, or back."""
    for _, look in looks:
        kinds = catalog.blocks[catalog.ids[look.block.name]].kind, look.block.kind
        if kinds[0] != kinds[1] and {"foliage", "liquid"} & set(kinds):
            raise ValueError(f"kind of {name!r} cannot change from {kinds[0]} to {kinds[1]}")


def in_place_of(blocks: Blocks, old: str, new: BlockLike) -> int:
    """The id of `new`. What its name leaves out is taken from the name of the state `old`, if it fits."""
    block = blocks.id_of(new)
    kind, was = blocks.catalog.type_of(block), parse_name(old)[-1]
    if isinstance(old, ImportedName) and isinstance(new, str):
        given = parse_name(new)[-1]
        is_turned = given.turn or given.extra != IDENTITY  # the game has chosen how it lies
        from voxelecs.blocks.imported import states

        return block if is_turned else states.in_place_of(blocks.catalog, old, block, given.texts or {})
    if not (isinstance(new, str) and kind and kind.has_states):
        return block
    values = kind.nearest(was.texts or {}) | kind.checked(parse_name(new)[-1].texts or {})
    extra = was.extra if was.extra in kind.orientation.extras else IDENTITY
    return blocks.catalog.id_of_state(State(kind.name, values, extra))


def matching_any(blocks: Blocks, given: BlockLike | Iterable[BlockLike], argument: str) -> list[int]:
    """`Blocks.matching` for one block or several."""
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return [one for block in given for one in blocks.matching(block, argument)]
    return blocks.matching(given, argument)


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


def _is_in_minecraft(name: str) -> bool:
    if not name.startswith("minecraft:"):
        return False
    from voxelecs.blocks.imported.materials import is_known

    return is_known(name)


@cache
def _default_blocks() -> Blocks:
    blocks = Blocks()
    for name in stock.DEFAULT_NAMES:
        blocks.ensure(name)
    return blocks
