"""How many cores this process may really use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# One core for the game's main thread, one for the graphics driver.
_RESERVED_CORES = 2


def default_threads() -> int:
    """Return the usable cores less two, and at least one."""
    return max(1, usable_cores() - _RESERVED_CORES)


def usable_cores(root: Path = Path("/")) -> int:
    """Return the cores left by CPU affinity and by any container quota found under `root`."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, min([cores, *_quotas(root)]))


def _quotas(root: Path) -> Iterator[int]:
    """Yield the CPU quota, in whole cores, of this process's control group and of each one above it."""
    mount = root / "sys/fs/cgroup"
    for line in _read(root / "proc/self/cgroup").splitlines() or ["0::/"]:
        controllers, _, name = line.partition(":")[2].partition(":")
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:
                words = _read(mount / folder / "cpu.max").split()
            elif "cpu" in controllers.split(","):
                words = [_read(mount / "cpu" / folder / f"cpu.cfs_{x}_us") for x in ("quota", "period")]
            else:
                break
            # "max" and "-1" mean no quota.
            if len(words) == 2 and all(word.isdecimal() and int(word) > 0 for word in words):
                yield math.ceil(int(words[0]) / int(words[1]))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
