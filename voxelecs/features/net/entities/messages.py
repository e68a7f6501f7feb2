"""The messages of entities and of movement. docs/protocol.md specifies them."""

import struct
from typing import Annotated

import msgspec

from voxelecs.features.net.payloads import Name
from voxelecs.features.net.wire import Count, Message, Position, Real, Text

INTERVAL = 0.05  # seconds between updates, in both directions
MAX_ENTITY_BYTES = 2**14  # of one entity's components, with their names
MAX_COMPONENTS = 64  # of one entity
# The most in one `Entities`. They bound a step of the client's tick.
MAX_GONE, MAX_STATES, MAX_MOTIONS = 64, 32, 256

# key, time and time since it last rested in milliseconds, heading in hundredths of a degree, jumps, x, y, z
MOTION = struct.Struct("<IIHHBddd")
TIME_WRAP, MAX_MOVING, FULL_TURN, JUMP_WRAP = 2**32, 2**16 - 1, 36_000, 256

Key = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
Id = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Fields = Annotated[bytes, msgspec.Meta(max_length=MAX_ENTITY_BYTES)]


class State(msgspec.Struct, array_like=True, frozen=True, forbid_unknown_fields=True):
    """All of one entity. It makes the entity, or replaces the components of one that the client has."""

    id: Id
    name: Text | None
    is_own: bool
    motion: Annotated[bytes, msgspec.Meta(min_length=MOTION.size, max_length=MOTION.size)]
    components: Annotated[dict[Name, Fields], msgspec.Meta(max_length=MAX_COMPONENTS)]


class Change(msgspec.Struct, array_like=True, frozen=True, forbid_unknown_fields=True):
    """The components of one entity that have come or changed, and with None those that have gone."""

    key: Key
    components: Annotated[dict[Name, Fields | None], msgspec.Meta(max_length=2 * MAX_COMPONENTS)]


class Entities(Message, tag=30):
    """To a client. The fields are applied in order."""

    gone: Annotated[list[Key], msgspec.Meta(max_length=MAX_GONE)]
    states: Annotated[list[State], msgspec.Meta(max_length=MAX_STATES)]
    changes: Annotated[list[Change], msgspec.Meta(max_length=MAX_STATES)]
    motions: Annotated[bytes, msgspec.Meta(max_length=MAX_MOTIONS * MOTION.size)]


class Move(Message, tag=31):
    """To the server: where the player is. `teleports` is the number of the last `Teleport` that it had."""

    teleports: Count
    time: Annotated[int, msgspec.Meta(ge=0, lt=TIME_WRAP)]
    moving: Annotated[int, msgspec.Meta(ge=0, le=MAX_MOVING)]
    heading: Annotated[int, msgspec.Meta(ge=0, lt=FULL_TURN)]
    jumped: bool
    position: Position


class Teleport(Message, tag=32):
    """To a client: its player is now here."""

    number: Count
    position: Position
    heading: Real | None


def hundredths(heading: float) -> int:
    """A heading in degrees, as it travels."""
    return round(heading % 360 * 100) % FULL_TURN
