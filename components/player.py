"""`PlayerState`: what a `FirstPerson` knows about its player, apart from the `Body`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class PlayerState:
    """`FirstPerson` gives this to its entity, and a later one goes on from it. It is saved with the entity.

    Change it only through the controller.

    Attributes:
        heading: Degrees to the left of `north`.
        pitch: Degrees above the horizon.
        north: The level axis at which `heading` is 0. It turns whenever `up` does.
        up: The axis along which the player last stood.
        third_person: Whether the camera is behind the player.
        before_flying: While flying, the body's own `gravity` and `air_control`.
        before_crouching: While crouching, the body's own `height` and `careful`.
    """

    heading: float = 0.0
    pitch: float = 0.0
    north: tuple[int, int, int] = (0, 1, 0)
    up: tuple[int, int, int] = (0, 0, 1)
    third_person: bool = False
    before_flying: tuple[float | tuple[float, float, float], float] | None = None
    before_crouching: tuple[float, bool] | None = None
