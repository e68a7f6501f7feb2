"""Reconciles the arguments of `VoxelWorld` with what a save says of its world."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from voxelecs import checks
from voxelecs.errors import StorageError
from voxelecs.generation.generator import Generator
from voxelecs.storage.boxes import Box


class WorldIdentity(NamedTuple):
    """What decides a world's unedited voxels. None stands for a value that was not given."""

    generator: Generator | None = None
    seed: int | None = None
    chunk_size: int | None = None
    bounds: Box | None = None

    def as_meta(self) -> dict[str, Any]:
        """The given values, as a save holds them."""
        values = {**self._asdict(), "generator": self.generator and self.generator.identity()}
        values["seed"] = None if self.seed is None else hex(self.seed)  # JSON readers round large numbers
        result: dict[str, Any] = json.loads(json.dumps(values))
        return result


def saved_identity(meta: Mapping[str, Any], name: str, with_generator: bool = True) -> WorldIdentity:
    """What a save says. The generator is None if it is the game's own, or is not asked for.

    Raises:
        StorageError: If the header is damaged.
    """
    try:
        checks.integer(meta["saves"], "saves", 0, 2**62)
        bounds = meta["bounds"]
        if bounds is not None:
            bounds = checks.box(bounds[0], bounds[1], "bounds", most=None)
        if not {"name", "version", "parameters"} <= meta["generator"].keys():
            raise ValueError("the generator is not described")
        generator = Generator.from_identity(meta["generator"]) if with_generator else None
        return WorldIdentity(generator, int(meta["seed"], 16), checks.chunk_size(meta["chunk_size"]), bounds)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise StorageError(
            f"cannot open {name}: its header cannot be used ({type(error).__name__}: {error})"
        ) from error


def reconcile(asked: WorldIdentity, meta: Mapping[str, Any], name: str) -> WorldIdentity:
    """The save's identity, once nothing that was asked for contradicts it.

    Raises:
        StorageError: If something does, or if the save needs the game's generator and none was given.
    """
    saved = saved_identity(meta, name, with_generator=asked.generator is None)
    if asked.generator is not None:
        asked = asked._replace(generator=asked.generator.for_identity(meta["generator"]))
    for key, value in asked.as_meta().items():
        if value is not None and value != meta[key]:
            was, now = meta[key], value
            if key == "seed":
                was, now = saved.seed, asked.seed
            elif key == "generator":
                was, now = _generator_difference(was, now)
            raise StorageError(f"cannot open {name}: it was made with {key} {was}, not {now}")
    if asked.generator is None and saved.generator is None:
        needed = f"{meta['generator'].get('name')!r} version {meta['generator'].get('version')}"
        raise StorageError(f"cannot open {name}: pass the generator that it was made with, {needed}")
    return saved._replace(generator=asked.generator or saved.generator)


def _generator_difference(was: dict[str, Any], now: dict[str, Any]) -> tuple[str, str]:
    old, new = was.get("parameters"), now["parameters"]
    if (was.get("name"), was.get("version")) != (now["name"], now["version"]) or not isinstance(old, dict):
        return (
            f"{was.get('name')!r} version {was.get('version')}",
            f"{now['name']!r} version {now['version']}",
        )
    key = next((key for key in {**old, **new} if old.get(key) != new.get(key)), "parameters")
    return f"parameter {key}={old.get(key)!r:.200}", f"{new.get(key)!r:.200}"
