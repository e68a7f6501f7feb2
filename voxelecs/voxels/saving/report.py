"""Looking at a save without changing it: describing it, checking it and copying it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.errors import DamagedChunk, FormatError, StorageError
from voxelecs.generation.simple import Empty
from voxelecs.storage.boxes import around, chunk_box
from voxelecs.voxels.saving.database import DamagedFile, Database
from voxelecs.voxels.saving.format import GAME_NOTE
from voxelecs.voxels.saving.rows import set_meta
from voxelecs.voxels.saving.settings import saved_identity
from voxelecs.voxels.saving.store import Store


class Report(NamedTuple):
    """Labelled facts in the order to print them, and a sentence for each piece of damage."""

    facts: dict[str, str]
    problems: list[str]


def examine(path: Path, progress: Callable[[float], object] = lambda fraction: None) -> Report:
    """Read every row of a save. Raises `StorageError` if it cannot even be opened."""
    with contextlib.closing(Store(path, read_only=True)) as store:
        saved = saved_identity(store.meta, store.name, with_generator=False)
        store.start(store.meta, Blocks())
        problems = [f"SQLite finds: {problem}" for problem in store.problems()]
        problems += [f"the note {key!r} is damaged" for key in sorted(store.damaged_notes)]
        coords = sorted(store.all_coords())
        saved_chunks = waiting = writes = data = 0
        for done, coord in enumerate(coords):
            progress(done / len(coords))
            try:
                stored = store.load(coord)
            except DamagedChunk as error:
                problems.append(f"chunk {coord}: {error.__cause__}")
                continue
            if stored.saved is not None:
                saved_chunks += 1
                data += len(stored.saved.data)
            waiting += bool(stored.pending)
            writes += sum(len(row) for _, row in stored.pending)
        blobs = _examine_blobs(store, problems)
        progress(1.0)
    generator, size = store.meta["generator"], store.meta["chunk_size"]
    parameters = generator.get("parameters")
    is_smooth = isinstance(parameters, dict) and bool(parameters.get("smooth"))
    notes = [key.removeprefix(GAME_NOTE) for key in store.notes if key.startswith(GAME_NOTE)]
    facts = {
        "format": f"voxelecs save, version {store.version}",
        "bytes": f"{path.stat().st_size:,}",
        "generator": f"{generator['name']!r}, version {generator['version']!r}{', smooth' * is_smooth}",
        "seed": str(saved.seed),
        "chunk size": str(size),
        "bounds": "none" if saved.bounds is None else "{} to {}".format(*saved.bounds),
        "saves": f"{store.meta['saves']:,}",
        "whole chunks": f"{saved_chunks:,}",
        "pending writes": f"{writes:,} in {waiting:,} chunks",
        "edited box": _edited_box(coords, size),
        "voxels with data": f"{data:,} in whole chunks",
        "blobs": f"{len(blobs):,}, under these names: {_listed(set(blobs))}" if blobs else "none",
        "blocks": _listed(store.block_names.values()),
        "notes": _listed(notes),
    }
    return Report(facts, problems)


def copy_to_view(path: Path, copy: Path) -> tuple[list[Voxel], bool]:
    """Copy a save so that it opens without its game: over empty space, if the generator is the game's own.

    Returns its edited chunks, and whether it has kept its generator.
    """
    with contextlib.closing(Store(path, read_only=True)) as store:
        has_ground = saved_identity(store.meta, store.name).generator is not None
        store.backup(copy)
        edited = sorted(store.all_coords())
    if not has_ground:
        with contextlib.closing(Database(copy)) as database, database.transaction("write") as connection:
            set_meta(connection, "generator", Empty().identity())
    return edited, has_ground


def restore(backup: Path, path: Path, check: bool) -> None:
    """Put a copy of `backup` in the place of `path`."""
    if check and (problems := examine(backup).problems):
        raise StorageError(
            f"cannot restore {str(backup)!r}: it is damaged ({problems[0]}); check=False restores it as it is"
        )
    with contextlib.closing(Store(backup, read_only=True)) as store:
        store.backup(path)


def _examine_blobs(store: Store, problems: list[str]) -> list[str]:
    """Returns the name of each."""
    try:
        keys = store.blob_keys()
    except DamagedFile as error:
        problems.append(f"the blobs cannot be listed: {error}")
        return []
    for name, coord in keys:
        try:
            if not (isinstance(name, str) and all(type(part) is int for part in coord)):
                raise FormatError("its key is wrong")
            store.load_blob(name, coord)
        except FormatError as error:
            problems.append(f"chunk {coord}: its blob {name!r:.40} is damaged: {error}")
    return [str(name) for name, _ in keys]


def _edited_box(coords: list[Voxel], size: int) -> str:
    if not coords:
        return "none"
    return "{} to {}".format(*around(chunk_box(coord, size.bit_length() - 1) for coord in coords))


def _listed(names: Iterable[Any], most: int = 8) -> str:
    shown = sorted(f"{name!r:.40}" for name in names)  # quoted, so that no escape code is printed
    if not shown:
        return "none"
    return f"{len(shown):,} ({', '.join(shown[:most])}{', ...' if len(shown) > most else ''})"
