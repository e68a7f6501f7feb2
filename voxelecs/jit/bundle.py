"""The compiled kernels that a frozen game carries, and the processors that can run them."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from numba.core import registry

from voxelecs.installation import is_frozen, package_folder

FOLDER = "kernels"  # in the package's folder
recording_into: Path | None = None  # while a game is built: where each kernel in use is copied


class Level(NamedTuple):
    """A kind of processor that nearly every player has.

    Attributes:
        name: LLVM's name for it.
        features: The extensions of the instruction set that it has.
    """

    name: str
    features: tuple[str, ...] = ()

    def environment(self) -> dict[str, str]:
        """The variables that make numba compile for it."""
        return {"NUMBA_CPU_NAME": self.name, "NUMBA_CPU_FEATURES": ",".join(f"+{f}" for f in self.features)}


_V2 = ("crc32", "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3")
_V3 = (*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")


def architecture() -> str:
    """Such as "x86_64"."""
    return _target()[0].partition("-")[0]


def portable_level() -> Level:
    """x86-64-v3, since the kernels lean on AVX2; for any other architecture, its first version."""
    return Level("x86-64-v3", _V3) if architecture() == "x86_64" else Level("generic")


def missing_features() -> list[str]:
    """What the portable level has and this processor, as numba is told of it, lacks."""
    present = _target()[2].split(",")
    return [feature for feature in portable_level().features if f"+{feature}" not in present]


def usable_folder() -> Path | None:
    """The frozen game's kernels, unless this processor cannot run them."""
    return package_folder() / FOLDER if is_frozen() and not missing_features() else None


def _target() -> tuple[str, str, str]:
    """LLVM's triple, the processor's name and its features."""
    target: tuple[str, str, str] = registry.cpu_target.target_context.codegen().magic_tuple()
    return target
