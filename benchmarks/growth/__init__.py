"""How each public operation grows, in CPU time, in memory, and in the worst tick that goes with it.

An operation runs at its usual size, and is compared with two other runs:

- Ten times the job, in the same world. It should take at most ten times as much.
- The same job, with ten times the loaded chunks, saved chunks and blocks. It should take no more.

A case is flagged if it grows twice as much as it should, or if a tick takes three budgets. The time is that
of all threads, from the call until the world has settled. The memory is the peak that `tracemalloc` sees,
which leaves out Panda3D's and SQLite's own.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from benchmarks.growth import editing, files, gameplay, streaming
from benchmarks.growth.measuring import BUDGET_MS, Cost, Game, Operation, costs_of, open_game
from benchmarks.harness import Row

OPERATIONS = [*editing.OPERATIONS, *files.OPERATIONS, *gameplay.OPERATIONS, *streaming.OPERATIONS]

_TOLERANCE = 2.0  # a larger job fits the caches less well; a quadratic one would be 10 times over
_NOISE_MS, _NOISE_MB = 1.0, 0.25  # smaller differences are never flagged


def rows(quick: bool, *cases: str) -> Iterator[Row]:
    chosen = [each for each in OPERATIONS if not cases or any(case in each.name for case in cases)]
    if not chosen:
        raise ValueError(f"no operation's name contains {' or '.join(map(repr, cases))}")
    flagged = 0
    with contextlib.ExitStack() as stack:
        usual_game, large_game = (stack.enter_context(open_game(scale)) for scale in (1, 10))
        for operation in chosen:
            found = list(_compare(operation, usual_game, large_game, 1 if quick else 2))
            if any(map(_is_flagged, found)):  # a busy spell, or a table that has doubled, does not recur
                found = list(_compare(operation, usual_game, large_game, 3))
            flagged += sum(map(_is_flagged, found))
            yield from found
    yield Row(f"flagged, in {len(chosen)} operations", [flagged], "cases")


def _is_flagged(row: Row) -> bool:
    return "FLAGGED" in row.remark


def _compare(operation: Operation, usual_game: Game, large_game: Game, repeats: int) -> Iterator[Row]:
    size = operation.size
    runs = [(usual_game, size), (large_game, size)] + [(usual_game, 10 * size)] * bool(size)
    usual, in_large_world, *larger_job = costs_of(operation, runs, repeats)
    for cost in larger_job:
        yield _row(f"{operation.name}: 10 x the job", usual, cost, 10)
    if operation.covers_world:
        yield _row(f"{operation.name}: all of 10 x the world", usual, in_large_world, 10)
    else:
        yield _row(f"{operation.name}: in 10 x the world", usual, in_large_world, 1)


def _row(name: str, usual: Cost, larger: Cost, expected: int) -> Row:
    faults = ", ".join(outgrown(usual, larger, expected))
    remark = (
        f"{usual.total_ms:7.1f} ms; call {larger.call_ms / usual.call_ms:4.1f} x; "
        f"memory {larger.megabytes / usual.megabytes:4.1f} x {usual.megabytes:5.2f} MB; "
        f"worst tick {usual.worst_tick_ms:4.1f}, then {larger.worst_tick_ms:4.1f} ms"
    )
    growth = larger.total_ms / usual.total_ms
    return Row(name, [growth], "x", f"{remark}  FLAGGED: {faults}" if faults else remark)


def outgrown(usual: Cost, larger: Cost, expected: int) -> list[str]:
    """What has grown faster than a job that is `expected` times as large. A tick should not grow at all."""
    most = _TOLERANCE * expected
    checks = {
        "time": larger.total_ms > most * usual.total_ms + _NOISE_MS,
        "call": larger.call_ms > most * usual.call_ms + _NOISE_MS,
        "memory": larger.megabytes > most * usual.megabytes + _NOISE_MB,
        f"tick, in {larger.slowest_system}": larger.worst_tick_ms > 3 * BUDGET_MS,
    }
    return [name for name, is_over in checks.items() if is_over]
