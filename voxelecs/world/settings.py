"""A world's settings as checked attributes."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

import esper

from voxelecs import checks
from voxelecs.interrupts import uninterrupted
from voxelecs.signals import persistent_made
from voxelecs.streaming.context import Settings, WorldContext
from voxelecs.streaming.raw_voxels import RawVoxels
from voxelecs.streaming.scheduler import Scheduler
from voxelecs.streaming.viewers import Viewers, checked_distance

_T = TypeVar("_T")
Check = Callable[[Any, str, int], _T]  # the value, its name and the chunk size

MAX_FAR = 2**16


class Setting(Generic[_T]):
    """An attribute of `VoxelWorld` that can be set while it runs, and lives in its `Settings`."""

    def __init__(self, check: Check[_T]) -> None:
        self._check = check

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, world: None, owner: type) -> Setting[_T]: ...
    @overload
    def __get__(self, world: object, owner: type) -> _T: ...
    def __get__(self, world: Any, owner: type) -> Any:
        return self if world is None else getattr(world.resources(WorldContext)[0].settings, self._name)

    @uninterrupted
    def __set__(self, world: Any, value: _T) -> None:
        settings = world.resource(WorldContext).settings
        checked = self._check(value, self._name, world.chunk_size)
        if self._name == "view_distance" and checked != settings.view_distance:
            for region in world.resource(Viewers).members:
                region.outdate()
        setattr(settings, self._name, checked)
        start_features(world)


def start_features(world: Any) -> None:
    """Make the resources of the features that settings switch on."""
    if world.cull_caves:
        from voxelecs.features.culling.occlusion import OcclusionCulling

        world.resource(OcclusionCulling)
    if world.far_distance > world.view_distance:
        from voxelecs.features.lod.layer import FarTiles

        world.resource(FarTiles)


def watch_for_entities(world: Any) -> None:
    """Start saved entities if the save or the game has some, or else when the game first makes one."""
    voxels, module = world.resource(RawVoxels), sys.modules.get("voxelecs.components.persistent")
    is_saved = voxels.note("entities") is not None or voxels.is_note_damaged("entities")
    if is_saved or (module is not None and esper.get_component(module.Persistent)):
        _ = world.entities


@persistent_made.connect
def _start_entities(event: None) -> None:
    for context in getattr(Scheduler.find(), "worlds", ()):
        if context.thread == threading.get_ident():
            _ = context.world.entities


def far_distance(value: Any, name: str, size: int) -> float:
    return checks.number(value, name, 0, MAX_FAR)


def detail_distance(value: Any, name: str, size: int) -> float | None:
    return None if value is None else checks.number(value, name, 0, MAX_FAR)


def budget(value: Any, name: str, size: int) -> float | None:
    return None if value is None else checks.number(value, name, 0)


def cap(value: Any, name: str, size: int) -> int | None:
    return None if value is None else checks.integer(value, name, 1)


def switch(value: Any, name: str, size: int) -> bool:
    return checks.flag(value, name)


def first_settings(view: Any, far: Any, budget_ms: Any, ambient_occlusion: Any, mesher: Any) -> Settings:
    """The settings that `VoxelWorld` takes. `view` is checked again once the chunk size is known."""
    if mesher is not None:
        from voxelecs.meshing.custom import Mesher

        if not isinstance(mesher, Mesher):
            raise TypeError(f"mesher must be a Mesher, as in Mesher(kernel), not {mesher!r}")
    return Settings(
        view_distance=checked_distance(view, "view_distance", max(checks.CHUNK_SIZES)),
        far_distance=far_distance(far, "far_distance", 0),
        budget_ms=budget(budget_ms, "budget_ms", 0),
        ambient_occlusion=checks.flag(ambient_occlusion, "ambient_occlusion"),
        mesher=mesher,
    )
