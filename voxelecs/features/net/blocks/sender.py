"""`BlockLog`: a server's registry, as the messages that rebuild it."""

from __future__ import annotations

import itertools
import logging
import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any

import msgspec

from voxelecs.blocks.block_type import BlockType
from voxelecs.blocks.catalog import AddedPlaceholder, AddedStates
from voxelecs.blocks.face_texture import Pictures
from voxelecs.blocks.images import Pixels
from voxelecs.blocks.looks import DEFAULTS
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.shapes import Shape
from voxelecs.blocks.symmetry import IDENTITY, Symmetry
from voxelecs.features.net.blocks import limits
from voxelecs.features.net.blocks import messages as m
from voxelecs.features.net.blocks.definitions import FLOATS, declaration_of, written_arguments
from voxelecs.features.net.wire import NetworkError, encode

_log = logging.getLogger("voxelecs.net")
_decode = msgspec.msgpack.Decoder(m.BlockMessage).decode

_ARGUMENTS_PER_STEP = 32

Steps = Iterator[m.BlockMessage | None]  # None ends a step that has no message yet


class BlockLog:
    """One for a server, shared by its clients. Main thread only.

    Attributes:
        messages: Encoded messages which, applied in order, rebuild the registry. The list only grows.
        error: None until the registry passes a limit. That is logged too, and the last message then ends
            each client's connection with the reason.
    """

    def __init__(self, blocks: Blocks) -> None:
        self.messages: list[bytes] = []
        self.error: NetworkError | None = None
        self._catalog = blocks.catalog
        self._usage = limits.Usage(self._catalog)
        self._assets = _Assets(self._usage)
        self._steps: Steps | None = None
        self._revision = -1  # of the registry, when the messages last had all of it
        self._added = self._replaced = self._next_id = 0
        self._extras: dict[str, list[Symmetry]] = {}  # for each type that has been sent
        self._subject = ""  # the name that an error is about

    @property
    def is_behind(self) -> bool:
        """Whether the registry has something that `messages` lacks, and that `advance` can add."""
        return self._revision != self._catalog.revision and self.error is None

    def advance(self, most: int) -> int:
        """Takes up to `most` small steps, each of which appends at most one message. Returns how many."""
        if not self.is_behind:
            return 0
        self._steps, done = self._steps or self._catch_up(), 0
        try:
            for message in itertools.islice(self._steps, most):
                done += 1
                if message is not None:
                    self._append(message)
        except (ValueError, TypeError, OverflowError, msgspec.MsgspecError) as error:
            reason = f"block {self._subject[:100]!a} cannot be sent to clients: {error}"[:1024]
            self.error = NetworkError(reason)
            _log.error("%s", reason)
            self.messages.append(encode(m.BlocksFailed(reason)))
            return done + 1
        return done

    def _append(self, message: m.BlockMessage) -> None:
        data = encode(message)
        limits.check(len(data), limits.MAX_MESSAGE_BYTES, "bytes in its definition")
        _decode(data)  # only decoding checks the fields' limits
        self.messages.append(data)

    def _catch_up(self) -> Steps:
        """The registry may change between any two steps."""
        catalog = self._catalog
        while True:
            if self._added < len(catalog.history):
                yield from self._next_addition()
            elif stale := [name for name, at in catalog.replaced.items() if at > self._replaced]:
                # All ids are sent by now, so a family can be any of them.
                kinds, self._replaced = [catalog.types[name] for name in stale], catalog.revision
                for kind in kinds:
                    yield from self._define(kind, self._extras[kind.name], None)
            else:
                break
        self._revision, self._steps = catalog.revision, None

    def _next_addition(self) -> Steps:
        addition = self._catalog.history[self._added]
        if self._is_plain(addition):
            yield from self._plain_blocks()
            return
        self._added += 1
        if isinstance(addition, AddedPlaceholder):
            self._subject, self._next_id = addition.name, self._next_id + 1
            self._usage.add_placeholder()
            yield m.NewPlaceholder(*addition)
            return
        kind, extra, ids = addition
        self._next_id = max(self._next_id, *ids)
        if kind.name in self._extras:
            self._subject = kind.name
            self._extras[kind.name].append(extra)
            self._usage.add_states(kind, [extra])
            yield m.NewMirror(kind.name, extra, ids)
        else:
            self._extras[kind.name] = [IDENTITY]
            yield from self._define(kind, [IDENTITY], ids)

    def _is_plain(self, addition: AddedStates | AddedPlaceholder) -> bool:
        return (
            isinstance(addition, AddedStates)
            and not (addition.kind.properties or addition.kind.imported)
            and addition.kind.name not in self._extras
            and addition.ids == (self._next_id + 1,)
        )

    def _plain_blocks(self) -> Steps:
        batch = []
        for addition in self._catalog.history[self._added : self._added + m.BATCH_SIZE]:
            if not (isinstance(addition, AddedStates) and self._is_plain(addition)):
                break
            kind = addition.kind
            self._count(kind, [IDENTITY])
            self._added, self._next_id = self._added + 1, self._next_id + 1
            self._extras[kind.name] = [IDENTITY]
            batch.append(
                (kind.name, written_arguments(_not_default(kind.layers[0].arguments[()]), self._assets))
            )
            yield from self._assets.unsent()
        yield m.PlainBlocks(tuple(batch))

    def _define(self, kind: BlockType, extras: list[Symmetry], ids: tuple[int, ...] | None) -> Steps:
        """A new type with these ids, or a redefinition."""
        self._count(kind, extras)
        arguments = []
        for keys, entries in kind.layers:
            for values in kind.combinations(keys):
                arguments.append(written_arguments(entries[tuple(values.values())], self._assets))
                yield from self._assets.unsent()
                if len(arguments) % _ARGUMENTS_PER_STEP == 0:
                    yield None
        layers = tuple(layer.keys for layer in kind.layers)
        definition = m.Definition(declaration_of(kind), layers, tuple(arguments))
        yield m.Redefinition(definition) if ids is None else m.NewType(definition, ids)

    def _count(self, kind: BlockType, extras: list[Symmetry]) -> None:
        self._subject = kind.name
        limits.check(len(kind.name), limits.MAX_NAME, "characters in its name")
        self._usage.add_definition(kind)
        self._usage.add_states(kind, extras)


def _not_default(arguments: dict[str, Any]) -> dict[str, Any]:
    """For a block with one layer, in which a default overrides nothing."""
    return {key: value for key, value in arguments.items() if not _is_default(key, value)}


def _is_default(key: str, value: object) -> bool:
    return value is not None and type(value) is type(DEFAULTS[key]) and value == DEFAULTS[key]


class _Assets:
    """Numbers each distinct texture and shape, and makes its messages once."""

    def __init__(self, usage: limits.Usage) -> None:
        self._usage = usage
        self._textures: dict[bytes, int] = {}  # by an image's digest or a sequence's key
        self._shapes: dict[tuple[Shape, bool], int] = {}
        self._unsent: deque[Pixels | m.ImageSequence | m.NewShape] = deque()

    def of_texture(self, pictures: Pictures) -> int:
        if len(pictures.images) == 1:
            return self._of_image(pictures.digests[0], pictures.images[0])
        if pictures.key not in self._textures:
            images = tuple(map(self._of_image, pictures.digests, pictures.images))
            self._usage.add_texture([image.nbytes for image in pictures.images])
            self._textures[pictures.key] = len(self._textures)
            self._unsent.append(m.ImageSequence(images, pictures.durations))
        return self._textures[pictures.key]

    def of_shape(self, shape: Shape) -> int:
        if (key := (shape, shape.is_carved)) not in self._shapes:
            self._usage.add_shape(len(shape.quads) + len(shape.boxes))
            self._shapes[key] = len(self._shapes)
            quads, boxes = shape.quads.astype(FLOATS).tobytes(), shape.boxes.astype(FLOATS).tobytes()
            self._unsent.append(
                m.NewShape(quads, shape.faces.tobytes(), boxes, bool(shape.solid), shape.is_carved)
            )
        return self._shapes[key]

    def unsent(self) -> Steps:
        """The messages for all that has been numbered since the last call."""
        while self._unsent:
            asset = self._unsent.popleft()
            if isinstance(asset, m.ImageSequence | m.NewShape):
                yield asset
                continue
            (height, width, _), flat = asset.shape, asset.reshape(-1).data
            for start in range(0, len(flat), m.PART_BYTES):
                yield m.ImagePart(width, height, zlib.compress(flat[start : start + m.PART_BYTES], 1))

    def _of_image(self, digest: bytes, image: Pixels) -> int:
        if digest not in self._textures:
            self._usage.add_texture([image.nbytes])
            self._textures[digest] = len(self._textures)
            self._unsent.append(image)
        return self._textures[digest]
