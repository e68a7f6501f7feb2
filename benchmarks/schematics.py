"""Reading and writing a large Minecraft schematic, beside nucleation if that is installed.

The file is made here, unless the variable `SCHEMATIC` gives the path of one.
"""

from __future__ import annotations

import importlib.util
import io
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Row, apart, measure, ratios


def write_example(path: Path, side: int) -> None:
    """One position in 18 is filled, from 600 states, and one block in 22 is a chest with something in it."""
    from voxelecs.formats.cells import filled_cells
    from voxelecs.formats.materials import imported_material
    from voxelecs.formats.model import assemble_model
    from voxelecs.formats.schematics.writer import write_schem

    rng = np.random.default_rng(1)
    rows = rng.integers(1, 601, (side, side, side // 8), np.uint16)
    rows[rng.random(rows.shape) > 1 / 18] = 0
    cells, numbers = filled_cells(rows.repeat(8, axis=2).transpose(2, 1, 0))
    model = assemble_model(cells, numbers, lambda n: imported_material(f"minecraft:stone[kind={n}]"))
    items = [{"Slot": slot, "id": "minecraft:redstone", "Count": 64} for slot in range(15)]
    types = {"Items": {"Slot": "byte", "Count": "byte"}}
    chests = [
        json.dumps({"id": "minecraft:chest", "Items": items[:n], "nbt_types": types}) for n in range(15)
    ]
    model.texts = {tuple(cell): chests[n % 15] for n, cell in enumerate(cells[::22].tolist())}
    with open(path, "wb") as file:
        write_schem(file, model, [str(each.name) for each in model.palette.materials], lambda fraction: None)


def loader(library: str) -> Callable[[str], object]:
    if library == "nucleation":
        return importlib.import_module("nucleation").Schematic.load_from_file
    return importlib.import_module("voxelecs.formats.loading").load_model


def peak_bytes() -> int:
    """The most memory that this process has held. Linux's `ru_maxrss` would count its parent's too."""
    status = Path("/proc/self/status")
    if status.exists():
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    info = psutil.Process().memory_info()
    return getattr(info, "peak_wset", info.rss)


def first_load(library: str, path: str) -> tuple[float, float, float]:
    """In a new process: seconds to import, seconds to load, and peak megabytes."""
    start = time.perf_counter()
    load = loader(library)
    imported = time.perf_counter()
    load(path)
    return imported - start, time.perf_counter() - imported, peak_bytes() / 1e6


def seconds(work: Callable[..., object], *args: object) -> float:
    start = time.perf_counter()
    result = work(*args)
    elapsed = time.perf_counter() - start
    del result  # Freeing it is no part of loading.
    return elapsed


def rows(quick: bool) -> Iterator[Row]:
    from voxelecs.formats.loading import load_model
    from voxelecs.formats.schematics.writer import write_schem

    repeats = 2 if quick else 9
    libraries = ["voxelecs"] + ["nucleation"] * (importlib.util.find_spec("nucleation") is not None)
    with tempfile.TemporaryDirectory() as folder:
        path = os.environ.get("SCHEMATIC") or str(Path(folder, "example.schem"))
        if not os.environ.get("SCHEMATIC"):
            write_example(Path(path), 64 if quick else 256)
        model = load_model(path)
        what = f"{len(model):,} blocks and {len(model.texts or ()):,} block entities"
        # In turns, so that a change in the machine's speed affects both alike.
        turns = [[seconds(loader(each), path) * 1e3 for each in libraries] for _ in range(repeats + 1)][1:]
        times = list(zip(*turns, strict=True))
        for library, samples in zip(libraries, times, strict=True):
            yield Row(f"load: {library}", samples, "ms", what)
        if len(libraries) > 1:
            yield Row("load: nucleation over voxelecs", ratios(times[1], times[0]), "times")
        for library in libraries:
            runs = [apart(first_load, library, path) for _ in range(1 if quick else 3)]
            imports, loads, peaks = zip(*runs, strict=True)
            yield Row(f"new process, import: {library}", [each * 1e3 for each in imports], "ms")
            yield Row(f"new process, first load: {library}", [each * 1e3 for each in loads], "ms")
            yield Row(f"new process, peak memory: {library}", peaks, "MB")
        reads = [seconds(getattr, load_model(path), "data") * 1e3 for _ in range(min(repeats, 5))]
        yield Row("all of model.data, the first time", reads, "ms")
        names = [str(material.name) for material in model.palette.materials]
        writes = measure(
            lambda: write_schem(io.BytesIO(), model, names, lambda fraction: None), min(repeats, 5)
        )
        yield Row("write a .schem", [each * 1e3 for each in writes], "ms")
