"""Compiles kernels before play. Compiling in a tick, or on a worker, would stall frames for seconds."""

from __future__ import annotations

import builtins
import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numba
import numpy as np

import voxelecs
from voxelecs import Blocks, checks
from voxelecs.generation.bound import BoundGenerator
from voxelecs.generation.generator import as_generator
from voxelecs.jit.ahead import Progress, compile_ahead
from voxelecs.jit.user_kernels import check_arity, is_compiled
from voxelecs.jobs.cores import usable_cores
from voxelecs.world.kernel_groups import CORE, FEATURES, ON_REQUEST

_Own = list[tuple[str, Callable[[], object]]]


def warm_up(
    generator: object = None,
    *,
    progress: Progress | None = None,
    features: Iterable[str] | None = None,
    blocks: Blocks | None = None,
    rules: Iterable[Any] = (),
    mesher: object = None,
) -> None:
    """Compile every kernel, or load it from the cache, so that nothing compiles in play.

    Without this call, `VoxelWorld` compiles what every world needs, and each feature its own kernels on first
    use. The first run after installing takes many seconds. Meanwhile a ShowBase's window keeps answering.

    Args:
        generator: The generator that the world will use; `Terrain()` by default.
        progress: Called on this thread as `progress(fraction, what)`: with 0.0, then about 20 times a second,
            and with 1.0 at the end.
        features: Compile only what every world needs and these: `"rendering"`, `"player"`, `"editing"`,
            `"queries"`, `"bodies"`, `"navigation"`, `"colliders"`, `"debris"`, `"rules"`, `"light_at"`,
            `"far_tiles"`, `"cut_away"`, `"chunk_jobs"`, `"meshers"`, `"noise"`, `"generators"`,
            `"schematics"`. `"smooth"` adds what each needs for smooth ground; a smooth generator or block
            implies it. `"voxelize"` and `"pictures"`, which is for `show`, are compiled only if named.
        blocks: The world's blocks, if the generator names any of the game's own.
        rules: The game's `@kernel` rules. Give `(rule, reach)` for one whose `reach` is not 1.
        mesher: The function of the game's `Mesher`.

    Raises:
        TypeError: If one of the game's kernels does not compile.
        ValueError: If a feature is unknown.
        SystemExit: From ShowBase, if the player closes the window.
    """
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be callable, not {progress!r}")
    if not isinstance(blocks, Blocks | None):
        raise TypeError(f"blocks must be a Blocks, not {blocks!r}")
    names = (
        [name for name in FEATURES if name not in ON_REQUEST]
        if features is None
        else _checked_features(features)
    )
    own_rules, own_mesher = _rules(rules), _mesher(mesher)
    names += ["rules"] * bool(own_rules) + ["meshers"] * bool(own_mesher)
    generator = as_generator(voxelecs.Terrain() if generator is None else generator)
    blocks = Blocks.default() if blocks is None else blocks
    bound = generator.bound_to(blocks, 0)
    names += ["smooth"] * blocks.catalog.builder.has_smooth
    if progress is not None:
        progress(0.0, "the generator")
    _warm_up(bound, names, own_rules + own_mesher, progress)
    if progress is not None:
        progress(1.0, "done")


def warm_up_world(generator: BoundGenerator, has_smooth: bool) -> None:
    """What every world needs, and what this game is about to: together, they share the cores."""
    names = ["smooth"] * has_smooth
    if hasattr(builtins, "base") and "direct.showbase.ShowBase" in sys.modules:
        names.append("rendering")
        if "voxelecs.features.physics.player.first_person" in sys.modules:
            names.append("player")
    _warm_up(generator, names, [], None)


def _warm_up(generator: BoundGenerator, names: list[str], own: _Own, progress: Progress | None) -> None:
    numba.typeof(np.empty(0))  # the first array that numba is given makes it import numpy.ma
    groups = [*CORE, *(FEATURES[name] for name in names)]
    kernels = {"the generator": generator.kernels()} | {
        group.what: group.kernels("smooth" in names) for group in groups
    }
    if generator.has_own_kernels:
        own = [("the generator", generator.compile_own_kernels), *own]
    compile_ahead(kernels, usable_cores(), own, progress)
    generator.warm_up()


def _checked_features(features: Iterable[str]) -> list[str]:
    if isinstance(features, str) or not isinstance(features, Iterable):
        raise TypeError(f"features must be a list of names, not {features!r}")
    names = list(features)
    for name in names:
        if not isinstance(name, str) or name not in FEATURES:
            raise ValueError(f"features must be among {', '.join(FEATURES)}; not {name!r}")
    return names


def _rules(rules: Iterable[Any]) -> _Own:
    if not isinstance(rules, Iterable):
        raise TypeError(f"rules must be a list of rules, not {rules!r}")
    own: _Own = []
    for given in rules:
        rule, reach = given if isinstance(given, tuple) and len(given) == 2 else (given, 1)
        if not callable(rule):
            raise TypeError(f"each of rules must be a function or (function, reach), not {given!r}")
        if is_compiled(rule):  # one in plain Python has nothing to compile
            from voxelecs.features.block_updates.rulebook import MAX_REACH, compile_rule

            reach = checks.integer(reach, "reach", 0, MAX_REACH)
            own.append(("the game's rules", functools.partial(compile_rule, rule, reach)))
    return own


def _mesher(mesher: Any) -> _Own:
    if mesher is None or isinstance(mesher, voxelecs.Mesher):  # which was compiled as it was made
        return []
    from voxelecs.meshing.custom import PARAMETERS, compile_mesher

    code = getattr(getattr(mesher, "py_func", mesher), "__code__", None)
    density = code is not None and code.co_argcount == len(PARAMETERS[True])
    check_arity(mesher, "mesher", PARAMETERS[density])
    return [("the game's mesher", functools.partial(compile_mesher, mesher, density))]
