"""The messages for joining, chunks, edits and the time of day. docs/protocol.md specifies them."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from voxelecs.features.net.wire import Coord, Coordinate, Count, Message, Position, Real, Text

VERSION = 1
MAX_NAME = 32
MAX_COORDS = 128  # in one message, which is one step of a tick
MAX_PARTS = 16  # of a `Writes`
MAX_WRITES_BYTES = 2**18  # that one part unpacks to

Coords = Annotated[list[Coord], Meta(max_length=MAX_COORDS)]
Distance = Annotated[float, Meta(ge=0, le=2048)]
Seconds = Annotated[float, Meta(gt=0, le=1e18)]
Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[int, Meta(ge=1, le=2**53)]
Viewpoint = tuple[Position, Distance]


# From a client


class Hello(Message, tag=0):
    version: int
    name: Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
    password: Text


class Viewpoints(Message, tag=1):
    """All of the client's viewers."""

    viewers: Annotated[list[Viewpoint], Meta(max_length=64)]


class Want(Message, tag=2):
    """Asks for chunks, nearest first. With `whole`, `Generated` will not do as the answer."""

    coords: Coords
    whole: bool


class Release(Message, tag=3):
    coords: Coords


class Acknowledge(Message, tag=4):
    """So many more `Chunk` and `Unavailable` messages have been read. It also answers each `Time`."""

    count: Count


class Edit(Message, tag=5):
    number: Count
    record: bytes


# From the server


class Land(msgspec.Struct, array_like=True, frozen=True, forbid_unknown_fields=True):
    """What a client's world is made with. `generator` and `seed` are None if they are secret."""

    chunk_size: Literal[16, 32, 64]
    bounds: tuple[Coord, tuple[int, int, int]] | None
    sky_top: Coordinate
    radial: bool
    radius: Real | None
    generator: Annotated[str, Meta(max_length=2**20)] | None  # its identity, as JSON
    seed: Text | None  # in hexadecimal


class Allowance(msgspec.Struct, array_like=True, frozen=True, forbid_unknown_fields=True):
    """The server's limits that a client must know."""

    viewers: Annotated[int, Meta(ge=1, le=64)]
    view_distance: Distance
    held_chunks: Positive
    edit_volume: Positive
    edit_writes: Positive
    edit_bytes: Annotated[int, Meta(ge=1, le=2**24)]
    unanswered_edits: Positive


class Welcome(Message, tag=10):
    player: Count
    spawn: Position
    land: Land
    allowance: Allowance


class Generated(Message, tag=11):
    """These chunks are as the generator makes them."""

    coords: Coords


class Chunk(Message, tag=12):
    coord: Coord
    body: bytes


class Unavailable(Message, tag=13):
    coord: Coord
    reason: Text


class Writes(Message, tag=14):
    """Changes to some chunks, which show in one frame."""

    parts: Annotated[list[tuple[Coord, bytes]], Meta(max_length=MAX_PARTS)]


class Verdict(Message, tag=15):
    """The answer to the oldest unanswered `Edit`. It comes after all the changes that the edit made."""

    number: Count
    refusal: Text | None


class Time(Message, tag=16):
    time_of_day: Share
    day_length: Seconds | None
    clouds: Share
