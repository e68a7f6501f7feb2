"""`BlockReceiver`: rebuilds a server's registry on a client, from the messages of a `BlockLog`."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Sequence

import numpy as np

from voxelecs.blocks.block_type import BlockType
from voxelecs.blocks.face_texture import Pictures
from voxelecs.blocks.registry import Blocks, check_kinds_stay
from voxelecs.blocks.shapes import Shape
from voxelecs.blocks.symmetry import IDENTITY, Symmetry
from voxelecs.blocks.tables import ID_COUNT
from voxelecs.features.net.blocks import messages as m
from voxelecs.features.net.blocks.assets import ReceivedAssets
from voxelecs.features.net.blocks.definitions import declaration_of, type_of
from voxelecs.features.net.blocks.limits import Usage
from voxelecs.features.net.wire import ProtocolError
from voxelecs.interrupts import uninterrupted

# For each registry, the types that a server has sent it. On a later connection they may look otherwise.
_from_servers: weakref.WeakKeyDictionary[Blocks, set[str]] = weakref.WeakKeyDictionary()
_shared_with_models = operator.attrgetter("light", "absorb", "height")  # what they take from their liquid


def new_registry() -> Blocks:
    """The registry that a joining client starts with. It has air alone, as a server may have no stock."""
    return Blocks()


class BlockReceiver:
    """One for a connection. Main thread only.

    Attributes:
        to_client: By the server's id, the client's id, or -1 if it has not been sent. It is changed in place.
    """

    def __init__(self, blocks: Blocks) -> None:
        self.to_client = np.full(ID_COUNT, -1, np.int32)
        self.to_client[0] = 0
        self._catalog = blocks.catalog
        self._from_servers = _from_servers.setdefault(blocks, set())
        self._usage = Usage(self._catalog)
        self._assets = ReceivedAssets(self._usage)
        self._next_id = 1  # of the server's
        self._placeholders: set[int] = set()  # the server's ids that a type may yet take over
        self._extras: dict[str, set[Symmetry]] = {}  # for each type that has been sent
        self._subject = ""  # what an error is about

    @uninterrupted
    def apply(self, message: m.BlockMessage) -> None:
        """Raises `ProtocolError` if it cannot be applied. The registry can be used after that too."""
        self._subject = "a texture or shape"
        try:
            self._apply(message)
        except (ValueError, TypeError) as error:
            raise ProtocolError(f"cannot take {self._subject} from the server: {error}"[:1024]) from error

    def texture(self, number: int) -> Pictures:
        return self._assets.texture(number)

    def shape(self, number: int) -> Shape:
        return self._assets.shape(number)

    def block(self, number: int) -> int:
        if not 0 <= number < self._next_id:
            raise ValueError(f"block {number} has not been sent")
        return int(self.to_client[number])

    def _apply(self, message: m.BlockMessage) -> None:
        match message:
            case m.ImagePart():
                self._assets.add_part(message)
            case m.ImageSequence():
                self._assets.add_sequence(message)
            case m.NewShape():
                self._assets.add_shape(message)
            case m.PlainBlocks():
                for name, arguments in message.blocks:
                    self._add_type(m.Definition(m.Declaration(name), ((),), (arguments,)), [self._next_id])
            case m.NewType():
                self._add_type(message.definition, message.ids)
            case m.NewMirror():
                self._add_mirror(message.name, Symmetry(*message.symmetry), message.ids)
            case m.NewPlaceholder():
                self._add_placeholder(message.name, message.was_state, message.was_smooth)
            case m.Redefinition():
                kind = self._read(message.definition)
                self._replace(self._sent_type(kind.name), kind)
            case m.BlocksFailed():
                raise ProtocolError(f"on the server, {message.reason}")

    def _read(self, definition: m.Definition) -> BlockType:
        self._subject = f"block {definition.declaration.name!r}"
        kind = type_of(definition, self)
        self._catalog.check_count(kind)
        if kind.liquid is not None and not self._catalog.is_plain_liquid(kind.liquid):
            raise ValueError(f"it stands in {kind.liquid!r}, which is not a liquid with no states")
        self._usage.add_definition(kind)
        return kind

    def _add_type(self, definition: m.Definition, ids: Sequence[int]) -> None:
        catalog, kind = self._catalog, self._read(definition)
        if kind.name in self._extras:
            raise ValueError("it has been sent before")
        self._check_ids(ids, kind.count)
        old = catalog.types.get(kind.name)
        self._usage.add_states(kind, [IDENTITY] if old else catalog.extras_to_add(kind))
        if old is None:
            catalog.add(kind, catalog.plan(kind))
        elif not _have_same_states(old, kind) or old.looks() != kind.looks():
            if kind.name not in self._from_servers and not (old.imported and kind.imported):
                raise ValueError("this client has added a different block of that name")
            self._replace(old, kind)
        self._from_servers.add(kind.name)
        self._extras[kind.name] = {IDENTITY}
        self._translate(kind, IDENTITY, ids)

    def _add_mirror(self, name: str, extra: Symmetry, ids: Sequence[int]) -> None:
        self._subject = f"a mirror image of block {name!r}"
        kind = self._sent_type(name)
        if extra not in kind.orientation.extras or extra in self._extras[name]:
            raise ValueError(f"{tuple(extra)} is not one that the type lacks")
        self._check_ids(ids, kind.count)
        self._ensure_extra(kind, extra)
        self._extras[name].add(extra)
        self._translate(kind, extra, ids)

    def _add_placeholder(self, name: str, was_state: bool, was_smooth: bool) -> None:
        self._subject = f"placeholder {name!r}"
        self._check_ids([self._next_id], 1)
        self._usage.add_placeholder()
        if name not in self._catalog.ids and (state := self._catalog.saved_state(name, was_state)):
            self._ensure_extra(self._catalog.types[state.type], state.extra)
        self.to_client[self._next_id] = self._catalog.saved_id(name, was_state, was_smooth)
        self._placeholders.add(self._next_id)
        self._next_id += 1

    def _ensure_extra(self, kind: BlockType, extra: Symmetry) -> None:
        names = (kind.name_of(values, extra) for values in kind.combinations())
        if not all(map(self._catalog.is_defined, names)):
            self._catalog.check_room(kind.name, kind.count)
            self._usage.add_states(kind, [extra])
            self._catalog.add(kind, kind.looks(extra))

    def _replace(self, old: BlockType, kind: BlockType) -> None:
        if not _have_same_states(old, kind):
            raise ValueError("it had other states before")
        catalog = self._catalog
        self._usage.add_states(kind, catalog.extras_of(kind.name))
        looks, first = catalog.plan_again(kind), catalog.ids[kind.name]
        check_kinds_stay(catalog, kind.name, looks)
        before = _shared_with_models(catalog.blocks[first])
        catalog.replace(kind, looks)
        if catalog.is_plain_liquid(kind.name) and _shared_with_models(catalog.blocks[first]) != before:
            for wet in [each for each in catalog.types.values() if each.liquid == kind.name]:
                self._replace(wet, wet)

    def _sent_type(self, name: str) -> BlockType:
        if name not in self._extras:
            raise ValueError("its type has not been sent")
        return self._catalog.types[name]

    def _check_ids(self, ids: Sequence[int], count: int) -> None:
        """There must be one for each state: a placeholder's, or the next."""
        new = [block for block in ids if block not in self._placeholders]
        end = self._next_id + len(new)
        if not len(ids) == len(set(ids)) == count or new != list(range(self._next_id, end)) or end > ID_COUNT:
            raise ValueError("its ids are not one for each state, in order")

    def _translate(self, kind: BlockType, extra: Symmetry, ids: Sequence[int]) -> None:
        for block, values in zip(ids, kind.combinations(), strict=True):
            self.to_client[block] = self._catalog.ids[kind.name_of(values, extra)]
        self._placeholders.difference_update(ids)
        self._next_id = max(self._next_id, max(ids) + 1)


def _have_same_states(one: BlockType, other: BlockType) -> bool:
    """Compared as text, since 1 equals True, and they make different names."""
    return repr(declaration_of(one)) == repr(declaration_of(other))
