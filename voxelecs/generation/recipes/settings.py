"""`Landform`, `Biome`, `Caves` and `Ore`: frozen settings, checked when they are made.

Use `dataclasses.replace` to vary one. A block is a name or an id. A range is `(least, beyond)`, with the
upper end excluded and None for no limit.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from voxelecs import checks
from voxelecs.generation.generator import checked_block
from voxelecs.generation.stages.plan import MAX_HEIGHT, MAX_PLANTS, MAX_SOIL, MAX_STRATA

Range = tuple[float | None, float | None]
BlockName = str | int


@dataclass(frozen=True, kw_only=True)
class Landform:
    """The height stage: the shape of the land, and its climate.

    Attributes:
        scale: Stretches everything sideways. At 1, continents are a few thousand voxels across.
        relief: Multiplies every height. At 1, peaks stay under 224 and seas are at most 56 deep.
        land: From -1 (all sea) to 1 (all land).
        mountains: Multiplies the height of mountain ranges. 0 removes them.
        rivers: Multiplies the width of rivers. 0 removes them.
        overhangs: Multiplies the depth of the notches in cliffs. 0 removes them.
        warmth: Added to every temperature.
        wetness: Added to every moisture.
    """

    scale: float = 1.0
    relief: float = 1.0
    land: float = 0.08
    mountains: float = 1.0
    rivers: float = 1.0
    overhangs: float = 1.0
    warmth: float = 0.0
    wetness: float = 0.0

    def __post_init__(self) -> None:
        _check_numbers(self, scale=(0.02, 64), relief=(0, 32), land=(-1, 1), mountains=(0, 2))
        _check_numbers(self, rivers=(0, 8), overhangs=(0, 4), warmth=(-4, 4), wetness=(-4, 4))


@dataclass(frozen=True)
class Biome:
    """Where a kind of ground occurs, and what it is made of.

    A column takes the first biome in the list whose four ranges hold it, or else the last.

    Attributes:
        name: What `biome_at` returns, and what structures call it.
        top: The surface block.
        soil: The blocks under it, one for each voxel of depth and at most 64. One block means three of it.
        bank: The surface block on slopes over 0.55, where the sides of blocks show. By default, `top`.
        strata: The blocks of the rock just below, which shows where the ground is steep. Several make
            level bands. By default it is the generator's rock.
        max_slope: Rise over run beyond which the ground is bare rock.
        lid: A block to replace the top layer of water, such as ice.
        plants: Up to six `(block, chance)` pairs, or a mapping: the share of columns on which each grows.
        height: The range of ground heights; the sea's surface is at 0.
        temperature: The range of temperatures, which run from about -1 to 1.
        moisture: The same for moisture.
        inland: The range of distance from the coast, from about -0.5 (open sea) through 0 to 0.6.
    """

    name: str
    top: BlockName = "grass"
    soil: BlockName | Sequence[BlockName] = "dirt"
    _: KW_ONLY
    bank: BlockName | None = None
    strata: Sequence[BlockName] = ()
    max_slope: float = 1.25
    lid: BlockName | None = None
    plants: Sequence[tuple[BlockName, float]] | Mapping[BlockName, float] = ()
    height: Range = (None, None)
    temperature: Range = (None, None)
    moisture: Range = (None, None)
    inland: Range = (None, None)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise TypeError(f"name must be a string that is not empty, not {self.name!r}")
        _check_numbers(self, max_slope=(0, None))
        _set(self, top=checked_block(self.top, "top"), soil=_checked_soil(self.soil))
        _set(self, bank=None if self.bank is None else checked_block(self.bank, "bank"))
        _set(self, lid=None if self.lid is None else checked_block(self.lid, "lid"))
        _set(
            self, strata=tuple(checked_block(b, "strata") for b in listed(self.strata, "strata", MAX_STRATA))
        )
        _set(self, plants=_checked_plants(self.plants))
        for name in ("height", "temperature", "moisture", "inland"):
            _set(self, **{name: checked_range(getattr(self, name), name)})


@dataclass(frozen=True, kw_only=True)
class Caves:
    """The cave stage.

    Attributes:
        tunnels: Multiplies the width of tunnels and shafts. 0 removes them.
        caverns: How common caverns are. 0 removes them, and 2 makes the underground spacious.
        openings: Whether caves may break through to the sky, in glades and cliffs.
    """

    tunnels: float = 1.0
    caverns: float = 1.0
    openings: bool = True

    def __post_init__(self) -> None:
        _check_numbers(self, tunnels=(0, 4), caverns=(0, 8))
        _set(self, openings=checks.flag(self.openings, "openings"))


@dataclass(frozen=True)
class Ore:
    """Veins of one block in the rock.

    Attributes:
        block: The ore.
        depth: The range of depths below the surface. It is also cut off at the generator's `depth`.
        veins: The mean number of veins in 16³ voxels.
        size: The steps of a vein's random walk; it ends with about two thirds as many voxels.
    """

    block: BlockName
    depth: Range = (4, None)
    veins: float = 0.5
    size: int = 10

    def __post_init__(self) -> None:
        _check_numbers(self, veins=(0, 64))
        _set(self, block=checked_block(self.block, "block"), size=checks.integer(self.size, "size", 1, 512))
        _set(self, depth=checked_range(self.depth, "depth", 0))


def listed(values: Any, argument: str, most: int, kind: type | None = None) -> tuple[Any, ...]:
    """Return a list or tuple of at most `most` items, all of `kind` if given, as a tuple."""
    if not isinstance(values, list | tuple) or (kind and not all(isinstance(v, kind) for v in values)):
        raise TypeError(f"{argument} must be a list{f' of {kind.__name__}' if kind else ''}, not {values!r}")
    if len(values) > most:
        raise ValueError(f"{argument} may hold at most {most} items, not {len(values)}")
    return tuple(values)


def checked_range(value: Any, argument: str, least: float = -MAX_HEIGHT) -> Range:
    """Check a `(least, beyond)` pair."""
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise TypeError(f"{argument} must be a pair (least, beyond), not {value!r}")
    low, high = (None if end is None else checks.number(end, argument, least, MAX_HEIGHT) for end in value)
    if low is not None and high is not None and low >= high:
        raise ValueError(f"{argument} must rise, not {value!r}")
    return low, high


def ends(limits: Range) -> tuple[float, float]:
    """Return a range with numbers in place of None."""
    return -1e9 if limits[0] is None else limits[0], 1e9 if limits[1] is None else limits[1]


def _checked_soil(soil: Any) -> tuple[BlockName, ...]:
    blocks = listed(soil, "soil", MAX_SOIL) if isinstance(soil, list | tuple) else (soil,) * 3
    return tuple(checked_block(block, "soil") for block in blocks)


def _checked_plants(plants: Any) -> tuple[tuple[BlockName, float], ...]:
    pairs = listed(list(plants.items()) if isinstance(plants, Mapping) else plants, "plants", MAX_PLANTS)
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise TypeError(f"plants must be (block, chance) pairs, not {plants!r}")
    result = tuple((checked_block(b, "plants"), checks.number(c, "a chance in plants", 0)) for b, c in pairs)
    if sum(chance for _, chance in result) > 1 + 1e-9:
        raise ValueError("the chances in plants must add up to at most 1")
    return result


def _check_numbers(settings: object, **limits: Range) -> None:
    _set(settings, **{name: checks.number(getattr(settings, name), name, *limits[name]) for name in limits})


def _set(settings: object, **values: object) -> None:
    for name, value in values.items():
        object.__setattr__(settings, name, value)
