"""`Generator`: a function from positions to voxels, with an identity that saves can record."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.stock import DEFAULT_GROUND
from voxelecs.checks import Voxel, VoxelLike
from voxelecs.errors import UsageError
from voxelecs.generation.bound import MAX_STEP, BoundGenerator
from voxelecs.generation.functions import BoundFunction, BoundKernel
from voxelecs.generation.region import Region
from voxelecs.jit.user_kernels import check_arity, is_compiled, kernel
from voxelecs.noise.hashing import fold_seed

# By name, so that opening a save imports only the generator that it uses.
_BUILT_IN = {
    "voxelecs.Empty": "voxelecs.generation.simple",
    "voxelecs.Flat": "voxelecs.generation.simple",
    "voxelecs.Terrain": "voxelecs.generation.terrain",
    "voxelecs.Planet": "voxelecs.generation.planet",
    "voxelecs.Heightmap": "voxelecs.generation.heightmap",
}
# Each imported built-in generator's `_rebuild`, by the same names.
_rebuilders: dict[str, Callable[[int, dict[str, Any]], Generator | None]] = {}


class Generator:
    """A pure function of seed and position that fills voxels, and the base of the built-in generators.

    Args:
        fn: A plain function or a `@kernel` of `(out, region)`. It fills `out` (uint16, `[x, y, z]`, all air
            at first), and is called on workers.
        name: What a save knows it by. By default, the function's name.
        version: Raise it when the function's output changes, so that an old save is refused, not mixed with
            different terrain.
        sky_top: The height at which sky light starts. Nothing above it casts shade.
        params: Numbers that the function reads as `region.params`; changing them needs no recompiling.
        smooth: Whether `fn` shapes smooth ground, as `fn(out, region, density)`. `density` is a float32 array
            like `out`, at first -inf, for half of each voxel's depth in the ground; beyond ±1 counts as ±1.
            Air with positive density becomes a smooth block beside it, or else `smooth_stone`, or the block
            that is given here instead of True.

    Attributes:
        radial: Whether up is away from the origin, as on a `Planet`.

    Raises:
        TypeError, ValueError: If an argument makes no sense.
    """

    radial = False
    _smooth_material: str | None = None  # the default block of its smooth ground, if it has any

    def __init__(
        self,
        fn: Callable[..., object],
        *,
        name: str | None = None,
        version: int = 1,
        sky_top: int = 256,
        params: ArrayLike | None = None,
        smooth: bool | str = False,
    ) -> None:
        if not isinstance(smooth, bool | np.bool_ | str) or smooth == "":
            raise TypeError(f"smooth must be True, False or the name of a smooth block, not {smooth!r}")
        if smooth:
            self._smooth_material = str(smooth) if isinstance(smooth, str) else DEFAULT_GROUND
        _check_function(fn, "fn", bool(smooth))
        if name is None:
            name = getattr(fn, "__name__", type(fn).__name__)
        if not isinstance(name, str):
            raise TypeError(f"name must be a string, not {name!r}")
        if not name or name in _BUILT_IN:
            raise ValueError(f"name must be neither empty nor a built-in generator's, not {name!r}")
        self.name = name
        self.version = checks.integer(version, "version", 0)
        self.sky_top = checks.coordinate(sky_top, "sky_top")
        self.params = checked_params(params)
        self._function = kernel(fn) if is_compiled(fn) else fn

    def bound_to(self, blocks: Blocks, seed: int) -> BoundGenerator:
        """Tie the generator to a registry and a seed, on the main thread. Adds the blocks that it lacks."""
        if not isinstance(blocks, Blocks):
            raise TypeError(f"blocks must be a Blocks, not {blocks!r}")
        return self._make_bound(blocks, fold_seed(seed))

    @functools.cached_property  # unlike a property, it lets a game's subclass use the name for its own ends
    def smooth(self) -> bool:
        """Whether it gives density as well as ids."""
        return self._smooth_material is not None

    def generate(
        self, lo: VoxelLike, hi: VoxelLike, seed: int = 0, blocks: Blocks | None = None, step: int = 1
    ) -> NDArray[np.uint16]:
        """Return the ids of every `step`-th voxel of the box from `lo` to `hi`, with no world.

        `blocks` defaults to a new `Blocks.default()`.
        """
        out, low = _cells_of_box(lo, hi, step)
        self.bound_to(Blocks.default() if blocks is None else blocks, seed).fill(out, *low, step)
        return out

    def generate_density(
        self, lo: VoxelLike, hi: VoxelLike, seed: int = 0, blocks: Blocks | None = None, step: int = 1
    ) -> NDArray[np.float32]:
        """Like `generate`, but return what `world.density` would read: from -1 (empty) to 1 (solid)."""
        from voxelecs.blocks.density import density_of

        out, low = _cells_of_box(lo, hi, step)
        blocks, magnitudes = Blocks.default() if blocks is None else blocks, np.empty(out.shape, np.uint8)
        self.bound_to(blocks, seed).fill(out, *low, step, magnitudes)
        return density_of(blocks.tables, out, magnitudes)

    def __call__(self, out: NDArray[np.uint16], region: Region) -> None:
        """Fill `out` with the ids of `Blocks.default()`, so that a plain function can build on this.

        Raises:
            UsageError: If it is smooth, since smooth blocks have no ids there.
        """
        if self._smooth_material:
            raise UsageError(
                "a smooth generator cannot be called from another, because its blocks are not among those of "
                "Blocks.default(); give Terrain or Heightmap your function as a stage, such as decorate="
            )
        self._with_default_blocks(region.seed).fill(out, region.x, region.y, region.z, region.step)

    def identity(self) -> dict[str, Any]:
        """The name, version and parameters, as JSON data. Equal identities mean equal voxels."""
        return {"name": self.name, "version": self.version, "parameters": self._parameters()}

    def for_identity(self, identity: Mapping[str, Any]) -> Generator:
        """The generator with which to open a save of that identity: this one, or another version of it.

        A `Heightmap` with no `version` gives a copy that reads its source as the save's version did.
        """
        return self

    @staticmethod
    def from_identity(identity: Mapping[str, Any]) -> Generator | None:
        """Rebuild a built-in generator, or return None if that needs the game's own code or data.

        Raises:
            ValueError: If this release lacks that version of it, or the parameters are damaged.
        """
        name = identity.get("name")
        if name not in _BUILT_IN:
            return None
        importlib.import_module(_BUILT_IN[name])
        try:
            return _rebuilders[name](identity["version"], dict(identity["parameters"]))
        except (KeyError, TypeError) as error:
            raise ValueError(f"identity does not describe a {name}: {error!r}") from error

    def __repr__(self) -> str:
        return f"<generator {self.name} version {self.version}>"

    def _make_bound(self, blocks: Blocks, seed: int) -> BoundGenerator:
        if self._smooth_material:
            return self._make_smooth_bound(blocks, seed, self._smooth_material)
        kind = BoundKernel if is_compiled(self._function) else BoundFunction
        return kind(self._function, self.params, blocks, seed)

    def _make_smooth_bound(self, blocks: Blocks, seed: int, name: str) -> BoundGenerator:
        from voxelecs.generation.smooth_functions import BoundSmoothFunction, BoundSmoothKernel

        material = resolve_block(blocks, name, "smooth")
        if not blocks.definition(material).smooth:
            raise ValueError(f"smooth must name a block that was added with smooth=True, not {name!r}")
        kind = BoundSmoothKernel if is_compiled(self._function) else BoundSmoothFunction
        return kind(self._function, self.params, blocks, seed, material)

    def _parameters(self) -> dict[str, Any]:
        material = self._smooth_material
        smooth = {"smooth": material == DEFAULT_GROUND or material} if material else {}
        return {"params": self.params.tolist(), "sky_top": self.sky_top, **smooth}

    _latest: tuple[int, BoundGenerator] | None = None

    def _with_default_blocks(self, seed: int) -> BoundGenerator:
        seed, latest = fold_seed(seed), self._latest
        if latest is None or latest[0] != seed:
            latest = self._latest = seed, self.bound_to(Blocks.default(), seed)
        return latest[1]


class BuiltIn(Generator):
    """A generator that ships with voxelecs. Its output never changes within a version.

    To improve one, add a number to `VERSIONS`, keep the old code path for the old number, and pin both
    in the tests. New worlds get the last; a save asks for its own.
    """

    VERSIONS: tuple[int, ...] = (1,)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        name = f"voxelecs.{cls.__name__}"
        if _BUILT_IN.get(name) == cls.__module__:  # not a game's subclass of the same name
            _rebuilders[name] = cls._rebuild

    def __init__(self, version: int | None, sky_top: int) -> None:
        kind = next(c.__name__ for c in type(self).__mro__ if f"voxelecs.{c.__name__}" in _BUILT_IN)
        self.name = f"voxelecs.{kind}"
        self.version = self.VERSIONS[-1] if version is None else checks.integer(version, "version")
        if self.version not in self.VERSIONS:
            raise ValueError(
                f"version of {kind} must be one of {self.VERSIONS} in this release, not {version}"
            )
        self.sky_top = sky_top
        self.params = checked_params(None)

    @classmethod
    def _rebuild(cls, version: int, parameters: dict[str, Any]) -> Generator | None:
        """Make the generator that a save describes, or None if that needs the game's own code or data."""
        return cls(version=version, **parameters)


def as_generator(value: object) -> Generator:
    """Accept a `Generator`, a plain function or a kernel."""
    if isinstance(value, Generator):
        return value
    if isinstance(value, type) and issubclass(value, Generator):
        raise TypeError(f"generator must be an instance: write {value.__name__}(), not {value.__name__}")
    _check_function(value, "generator", smooth=False)
    return Generator(value)  # type: ignore[arg-type]


def _check_function(function: object, argument: str, smooth: bool) -> None:
    names = ("out", "region", "density")
    try:
        check_arity(function, argument, names if smooth else names[:2])
    except TypeError as error:
        hint = ""
        with contextlib.suppress(TypeError):
            check_arity(function, argument, names)
            hint = "; for one that writes density, pass Generator(fn, smooth=True)"
        raise TypeError(f"{error}{hint}") from None


def _cells_of_box(lo: VoxelLike, hi: VoxelLike, step: int) -> tuple[NDArray[np.uint16], Voxel]:
    """An array for every `step`-th voxel of a box, and the first of them."""
    step = checks.integer(step, "step", 1, MAX_STEP)
    low, high = checks.box(lo, hi, most=checks.VOLUME_LIMIT * step**3)
    return np.empty([-((a - b) // step) for a, b in zip(low, high, strict=True)], np.uint16), low


from_identity = Generator.from_identity


def checked_params(params: ArrayLike | None) -> NDArray[np.float64]:
    """Return `params` as the read-only array that a region carries."""
    checks.unmasked(params, "params")
    try:
        array = np.atleast_1d(np.array(() if params is None else params))
    except ValueError:
        array = np.array([None])
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise TypeError(f"params must be a flat sequence of numbers, not {params!r}")
    array = array.astype(np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"params must be finite, not {params!r}")
    array.flags.writeable = False
    return array


def checked_block(block: object, argument: str) -> str | int:
    """Check a block's name or id as far as is possible without a registry."""
    if isinstance(block, str):
        if not block:
            raise ValueError(f"{argument} must not be an empty name")
        return str(block)
    return checks.integer(block, argument, 0, 65535)


def resolve_block(blocks: Blocks, block: str | int, argument: str) -> int:
    """Return a block's id, first adding it if it is a stock block that the registry lacks."""
    if isinstance(block, str) and (block not in blocks or blocks.catalog.placeholders.get(block)):
        try:
            return blocks.ensure(block)
        except ValueError:
            pass  # `id_of` raises a better error, which names the argument and similar blocks
    return blocks.id_of(block, argument)
