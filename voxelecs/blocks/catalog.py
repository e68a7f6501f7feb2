"""`Catalog`: the part of `Blocks` that gives each state an id, and keeps the tables in step."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from voxelecs.blocks import stock
from voxelecs.blocks.block_type import WATER, BlockType, State
from voxelecs.blocks.definition import Block
from voxelecs.blocks.looks import Look, make_look, read_arguments, waterlogged
from voxelecs.blocks.mirroring import image_of
from voxelecs.blocks.names import ImportedName, parse_name, split_level
from voxelecs.blocks.symmetry import IDENTITY, QUARTER_TURNS, Symmetry
from voxelecs.blocks.table_builder import TableBuilder
from voxelecs.blocks.tables import ID_COUNT, SOURCE_LEVEL
from voxelecs.blocks.texture_table import TextureTable
from voxelecs.interrupts import uninterrupted

if TYPE_CHECKING:
    from voxelecs.blocks.imported.pictures import PictureFolder
    from voxelecs.blocks.links import Links

Looks = list[tuple[State, Look]]


class AddedStates(NamedTuple):
    """A type as it was when its states with one extra got ids. Those are in the order of `combinations`."""

    kind: BlockType
    extra: Symmetry
    ids: tuple[int, ...]


class AddedPlaceholder(NamedTuple):
    name: str
    was_state: bool
    was_smooth: bool


class Catalog:
    """Main thread only, except that any thread may read the row of an id that it has been given.

    Attributes:
        blocks: By id, the definition.
        states: By id, the state; None for air and placeholders.
        firsts: By id, the first state of its type; for a plain block, the id itself.
        ids: By name. A type's name gives its first state.
        types: By name.
        members: The ids of each type.
        placeholders: The names that wait for a definition, and whether a save knew each as a state.
        aliases: Former placeholders that have become a state which has another id, and that id.
        imported: For each type from a Minecraft or Luanti file, its states so far. Each of those is a plain
            block in `types`. A save's types are here before they have any.
        pictures: The game's own textures for those.
        links: What `voxels.connections` reads; None until a type connects or has two voxels.
        history: All that has been given ids, in order. Adding the same to a new catalog gives the same ids.
        replaced: The names of the types that have been redefined, and `revision` after the last time.
    """

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.states: list[State | None] = []
        self.firsts: list[int] = []
        self.ids: dict[str, int] = {}
        self.types: dict[str, BlockType] = {}
        self.members: dict[str, tuple[int, ...]] = {}
        self.placeholders: dict[str, bool] = {}
        self.aliases: dict[int, int] = {}
        self.imported: dict[str, tuple[int, ...]] = {}
        self.pictures: PictureFolder | None = None
        self.links: Links | None = None
        self.history: list[AddedStates | AddedPlaceholder] = []
        self.replaced: dict[str, int] = {}
        self.builder, self.textures = TableBuilder(), TextureTable()
        self.revision = self.redefinitions = 0
        self._waiting: dict[str, tuple[str, ...]] = {}  # placeholders, by the types that could take them over
        self._write(0, Look(Block("air", "air", (0.0, 0.0, 0.0, 0.0), solid=False, resistance=0.0)), None, 0)

    def copy(self) -> Catalog:
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, list | dict | TableBuilder | TextureTable):
                setattr(twin, name, value.copy())
        return twin

    def type_of(self, block: int) -> BlockType | None:
        state = self.states[block]
        return None if state is None else self.types[state.type]

    def is_defined(self, name: str) -> bool:
        return name in self.ids and name not in self.placeholders

    def imported_type(self, block: int) -> str | None:
        """The name of the imported type that an id is a state of."""
        kind = self.type_of(block)
        return None if kind is None else kind.imported

    def marked_name(self, block: int) -> str:
        """A block's name, as an `ImportedName` if it is one."""
        name = self.blocks[block].name
        return ImportedName(name) if self.imported_type(block) else name

    def imports(self, name: str) -> bool:
        """Whether a name is to be taken as an imported block's. The game's own type comes first."""
        base = parse_name(name)[-1].type
        own = self.types.get(base)
        return (isinstance(name, ImportedName) or base in self.imported) and not (own and not own.imported)

    def imported_id(self, name: str) -> int:
        """The id of exactly this imported state, which is added if it is new."""
        from voxelecs.blocks.imported.adding import ids_of

        return ids_of(self, [name])[0]

    def is_plain_liquid(self, name: str) -> bool:
        kind = self.types.get(name)
        return kind is not None and not kind.has_states and self.blocks[self.ids[name]].kind == "liquid"

    def check_room(self, name: str, count: int) -> None:
        """Raises `ValueError` unless so many more ids are free."""
        left = ID_COUNT - len(self.blocks)
        if count > left:
            need = (
                "no id is left for" if count == 1 else f"{count:,} ids are needed and {left:,} are left for"
            )
            raise ValueError(f"name: {need} {name!r}; the limit is {ID_COUNT - 1:,} blocks and states")

    def check_count(self, kind: BlockType) -> None:
        """Raises `ValueError` if no registry could hold all of a type's states."""
        if kind.count >= ID_COUNT:
            sizes = ", ".join(f"{key} has {len(values):,}" for key, values in kind.properties.items())
            raise ValueError(
                f"block {kind.name!r} has too many states: {kind.count:,} combinations ({sizes}), and the "
                f"limit is {ID_COUNT - 1:,} ids in all. Keep what does not change its looks in world.data"
            )

    def plan(self, kind: BlockType, spare: int = 0) -> Looks:
        """The states of a new type, if they can be added with `spare` ids left over. It changes nothing."""
        adopted, extras = self._adopted_by(kind), self.extras_to_add(kind)
        reused = {kind.name_of(*state[1:]) for state in adopted.values()}
        self.check_room(kind.name, len(extras) * kind.count - len(reused) + spare)
        for name in (kind.name, *map(kind.name_of, kind.combinations())):
            if self.is_defined(name) or (self.imported.get(name) and not kind.imported):
                raise ValueError(f"name: there is already a block named {name!r}")
        if (
            (base := parse_name(kind.name)[-1]).texts
            and base.type in self.types
            and self.types[base.type].has_states
        ):
            raise ValueError(f"name: {kind.name!r} would be taken for a state of {base.type!r}")
        return [look for extra in extras for look in kind.looks(extra)]

    def extras_to_add(self, kind: BlockType) -> list[Symmetry]:
        """The extras that a new type starts with: none, and those of the placeholders that it takes over."""
        extras = {IDENTITY, *(state.extra for state in self._adopted_by(kind).values())}
        return sorted(extras, key=kind.orientation.extras.index)

    def extras_of(self, name: str) -> list[Symmetry]:
        """The extras that a type's states have so far."""
        states = (self.states[block] for block in self.members[name])
        return list(dict.fromkeys(state.extra for state in states if state))

    def add(self, kind: BlockType, looks: Looks) -> int:
        """Gives ids to planned states. They take over the placeholders that stand for them."""
        names = {look.block.name for _, look in looks}
        reused: dict[str, list[int]] = {}
        for name, state in self._adopted_by(kind).items():
            del self.placeholders[name]
            same = reused.setdefault(kind.name_of(*state[1:]), [])
            same.insert(0 if name in names else len(same), self.ids.pop(name))
        self._waiting.pop(kind.name, None)
        if reused:
            self.builder.detach()
        self.types[kind.name], added = kind, list[int]()
        by_extra: dict[Symmetry, list[int]] = {}
        for state, look in looks:
            own, *others = reused.get(look.block.name, [len(self.blocks)])
            self.ids.setdefault(kind.name, own)
            self.ids[look.block.name] = own
            if kind.imported:
                self.imported[kind.imported] = (*self.imported.get(kind.imported, ()), own)
            self.aliases |= dict.fromkeys(others, own)
            for block in (own, *others):
                self._write_state(block, kind, state, look)
            added += own, *others
            by_extra.setdefault(state.extra, []).append(own)
        self.history += (AddedStates(kind, extra, tuple(ids)) for extra, ids in by_extra.items())
        self.members[kind.name] = (*self.members.get(kind.name, ()), *added)
        self._link(kind)
        return self.ids[kind.name]

    def plan_again(self, kind: BlockType) -> Looks:
        """The looks that a changed type gives to the states that it has."""
        return [look for extra in self.extras_of(kind.name) for look in kind.looks(extra)]

    def replace(self, kind: BlockType, looks: Looks) -> None:
        self.builder.detach()
        self.types[kind.name] = kind
        by_name = {look.block.name: (state, look) for state, look in looks}
        for block in self.members[kind.name]:
            self._write_state(block, kind, *by_name[self.blocks[block].name])
        self.replaced[kind.name] = self.revision

    def transformed(self, block: int, symmetry: Symmetry) -> int:
        """The id of a block after a turn or mirror. It adds the mirror images that it needs."""
        state = self.states[block]
        if symmetry != IDENTITY and self.imported_type(block):
            from voxelecs.blocks.imported.names import transformed

            return self.imported_id(transformed(self.blocks[block].name, symmetry))
        return block if state is None else self.id_of_state(image_of(self.types[state.type], state, symmetry))

    def id_of_state(self, state: State) -> int:
        """A state's id. If its extra is new to its type, all the states with that extra are added."""
        kind = self.types[state.type]
        name = kind.name_of(state.values, state.extra)
        if not self.is_defined(name):
            self._add_extra(kind, state.extra, name)
        return self.ids[name]

    @uninterrupted
    def _add_extra(self, kind: BlockType, extra: Symmetry, name: str) -> None:
        self.check_room(name, kind.count)
        self.add(kind, kind.looks(extra))

    def state_named(self, name: str) -> State | None:
        """The state, perhaps with no id yet, that a name gives. Properties that it omits take their defaults.

        Raises:
            ValueError: It has a property or a value that its type lacks.
        """
        for parts in parse_name(name):
            kind = self.types.get(parts.type)
            if kind and parts.extra in kind.orientation.extras:
                if kind.has_states and not parts.turn:
                    return State(kind.name, kind.defaults | kind.checked(parts.texts or {}), parts.extra)
                if not kind.has_states:
                    return _nearest_state(kind, name, False)
        return None

    def can_derive(self, name: str) -> bool:
        """Whether a name is that of a state, a mirror image of one, or a liquid's level.

        `Blocks.ensure` gives each of those an id. A type has only so many: a level has no levels of its own.
        """
        if self.imports(name):
            from voxelecs.blocks.imported.states import is_derived

            return is_derived(self, name)
        source, level = split_level(name)
        if level and self.is_plain_liquid(source):
            above, source_level = split_level(source)
            if not (source_level and self.is_plain_liquid(above)):
                return True
        with contextlib.suppress(ValueError):
            return self.state_named(name) is not None
        return False

    def saved_state(self, name: str, was_state: bool) -> State | None:
        """The nearest state, perhaps with no id yet, to a name in a save; None if its type is unknown."""
        for parts in parse_name(name):
            kind = self.types.get(parts.type)
            if kind and (state := _nearest_state(kind, name, was_state)):
                return state
        return None

    def saved_id(self, name: str, was_state: bool = False, was_smooth: bool = False) -> int:
        """The id for a name in a save: its own, that of the nearest state of its type, or a placeholder's."""
        if name in self.ids:
            return self.ids[name]
        if self.imports(name):
            return self.imported_id(name)
        if state := self.saved_state(name, was_state):
            return self.id_of_state(state)
        self.check_room(name, 1)
        readings = parse_name(name)
        block = first = len(self.blocks)
        if was_state:  # so that voxel data survives the changes of state that wait in the save
            others = (
                self.ids[each]
                for each in self._waiting.get(readings[-1].type, ())
                if self.placeholders.get(each)
            )
            first = next(others, block)
        self._write(block, _placeholder_look(name, was_smooth), None, first)
        self.placeholders[name] = was_state
        self.history.append(AddedPlaceholder(name, was_state, was_smooth))
        for parts in readings:
            if parts.type != name:
                self._waiting[parts.type] = (*self._waiting.get(parts.type, ()), name)
        return block

    def state_type_of(self, block: int) -> str | None:
        """The name of the type that an id is a state of, even as a placeholder; None for a plain block."""
        kind, name = self.type_of(block), self.blocks[block].name
        if kind is None:
            return parse_name(name)[-1].type if self.placeholders.get(name) else None
        return kind.name if kind.has_states else kind.imported

    def _adopted_by(self, kind: BlockType) -> Mapping[str, State]:
        """The placeholders that stand for states of a type."""
        # An imported state is a block of its own, so it takes over no other name.
        names = (kind.name,) if kind.imported else (kind.name, *self._waiting.get(kind.name, ()))
        states = {n: _nearest_state(kind, n, self.placeholders[n]) for n in names if n in self.placeholders}
        return {name: state for name, state in states.items() if state}

    def _write_state(self, block: int, kind: BlockType, state: State, look: Look) -> None:
        definition = look.block
        first = self.imported[kind.imported][0] if kind.imported else self.ids[kind.name]
        # An imported state has no level. If it has a liquid at all, it stands in a source.
        if kind.liquid is not None and (level := int(state.values.get(WATER, SOURCE_LEVEL))):
            liquid = self.ids[kind.liquid]
            definition = waterlogged(definition, level, liquid, self.blocks[liquid])
        has_states = kind.has_states or kind.imported
        merges = definition.blended or (has_states and definition.kind in ("transparent", "liquid"))
        if merges and definition.family is None and block != first:
            definition = dataclasses.replace(definition, family=first)
        self._write(block, Look(definition, look.faces), state, first if has_states else block)

    def _write(self, block: int, look: Look, state: State | None, first: int) -> None:
        self.redefinitions += block < len(self.blocks)
        self.blocks[block : block + 1], self.states[block : block + 1] = [look.block], [state]
        self.firsts[block : block + 1] = [first]
        self.ids.setdefault(look.block.name, block)
        self.textures.write(block, look.block, look.faces)
        self.builder.write(block, look.block, self.textures, first)
        self.revision += 1

    def _link(self, kind: BlockType) -> None:
        if kind.groups or kind.corners or kind.extends:
            from voxelecs.blocks.links import with_type

            self.links = with_type(self.links, kind, self)


def _placeholder_look(name: str, was_smooth: bool) -> Look:
    """Stock ground keeps its look, since a write of density or a paste adds it without the game's asking."""
    if was_smooth and name in stock.SMOOTH_TWINS.values():
        return make_look(name, read_arguments(name, stock.arguments_of(name), lambda *_: 0))
    return Look(Block(name, "opaque", (0.8, 0.3, 0.8, 1.0), smooth=was_smooth))


def _nearest_state(kind: BlockType, name: str, was_state: bool) -> State | None:
    """What a saved name means now that the game may have added, dropped or changed properties."""
    parts = next((parts for parts in parse_name(name) if parts.type == kind.name), None)
    if parts is None:
        return None
    extra: Symmetry = parts.extra if parts.extra in kind.orientation.extras else IDENTITY
    if kind.has_states:
        state = State(kind.name, kind.nearest(parts.texts or {}), extra)
    elif (parts.texts and not was_state) or (parts.turn and not kind.properties):
        return None  # a plain block of its own, which the game may yet add
    else:
        state = State(kind.name, kind.defaults, extra)
    return image_of(kind, state, QUARTER_TURNS[parts.turn])
