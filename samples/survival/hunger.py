"""The player grows hungry, and a starving one is slow."""

from __future__ import annotations

import esper

from voxelecs import Budget, VoxelSystem, VoxelWorld
from voxelecs.samples.survival.components import Hunger

SECONDS_TO_STARVE = 900
SPEED, STARVING_SPEED = 4.5, 2.5


class HungerSystem(VoxelSystem):
    def run(self, world: VoxelWorld, budget: Budget) -> None:
        for _, hunger in esper.get_component(Hunger):
            hunger.food = max(hunger.food - budget.dt / SECONDS_TO_STARVE, 0.0)


def eat(hunger: Hunger, food: float) -> bool:
    """Returns whether the player was hungry enough to."""
    if hunger.food > 0.95:
        return False
    hunger.food = min(hunger.food + food, 1.0)
    return True


def walking_speed(hunger: Hunger) -> float:
    return SPEED if hunger.food else STARVING_SPEED
