"""The entity that a `FirstPerson` drives. It is in the world's esper context, whichever is current."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import esper

from voxelecs import UsageError, checks
from voxelecs.components.body import Body
from voxelecs.components.persistent import Persistent
from voxelecs.components.player import PlayerState
from voxelecs.features.physics.bodies import Simulation


class _Driven:
    """The entities of one world that have a controller."""

    def __init__(self, world: Any) -> None:
        self.bodies: set[Body] = set()


def components_of(world: Any, entity: int) -> tuple[Body, PlayerState]:
    """The body of a given entity, and its state: a new one, unless it has been a player before."""
    entity = checks.integer(entity, "entity")
    with _in_context(world.resource(Simulation).esper_context):
        if not esper.entity_exists(entity):
            raise ValueError(f"entity {entity} does not exist in the world's esper context")
        body, state = esper.try_component(entity, Body), esper.try_component(entity, PlayerState)
    if body is None or body.world is not world:
        raise ValueError(f"entity {entity} has no Body in this world")
    if body in world.resource(_Driven).bodies:
        raise UsageError(f"entity {entity} already has a FirstPerson; close that one first")
    return body, state or PlayerState()


def claim(world: Any, entity: int | None, body: Body, state: PlayerState) -> int:
    """Give the state to an entity, or to a new one with the body."""
    world.resource(_Driven).bodies.add(body)
    with _in_context(world.resource(Simulation).esper_context):
        entity = esper.create_entity(body) if entity is None else int(entity)
        esper.add_component(entity, state)
    return entity


def release(bodies: Simulation, entity: int, body: Body, is_own: bool) -> bool:
    """Delete an entity that the controller made, unless it is saved. Returns whether the entity stays."""
    if not body.world.closed:
        body.world.resource(_Driven).bodies.discard(body)
    if bodies.esper_context not in esper.list_worlds():
        return False
    with _in_context(bodies.esper_context):
        if not esper.entity_exists(entity) or esper.try_component(entity, Body) is not body:
            return False
        if not is_own or esper.has_component(entity, Persistent):
            return True
        esper.delete_entity(entity, immediate=True)
        return False


@contextlib.contextmanager
def _in_context(name: str) -> Iterator[None]:
    outer = esper.current_world
    esper.switch_world(name)
    try:
        yield
    finally:
        esper.switch_world(outer)
