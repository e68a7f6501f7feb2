"""A `.vox` file's colours, and how its materials become glass and glow."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping

from voxelecs.formats.materials import Material

_CUBE_STEPS = (0xFF, 0xCC, 0x99, 0x66, 0x33, 0x00)
_RAMP_STEPS = (0xEE, 0xDD, 0xBB, 0xAA, 0x88, 0x77, 0x55, 0x44, 0x22, 0x11)
_RAMPS = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1))
_CLOUD_TRANSPARENCY = 0.5


def default_palette() -> bytes:
    """Return the RGBA chunk that a file without one implies: a colour cube less black, and four ramps."""
    cube = list(itertools.product(_CUBE_STEPS, repeat=3))[:-1]
    ramps = [tuple(step * lit for lit in ramp) for ramp in _RAMPS for step in _RAMP_STEPS]
    return b"".join(bytes((*color, 255)) for color in cube + ramps) + bytes(4)


def read_material(slot: int, palette: bytes, settings: Mapping[bytes, bytes]) -> Material:
    """Return the material of a colour index, given its MATL settings. The palette's alpha means nothing."""
    red, green, blue = palette[4 * slot - 4 : 4 * slot - 1]
    # A file keeps the sliders of every type, so only those of the chosen type count. Older files hold
    # the main slider of any type in `_weight`.
    kind = settings.get(b"_type")
    transparency = strength = 0.0
    if kind == b"_glass":
        transparency = _slider(settings, b"_trans", b"_alpha", b"_weight")
    elif kind == b"_blend":
        transparency = _slider(settings, b"_trans", b"_alpha")
    elif kind == b"_media":
        transparency = _CLOUD_TRANSPARENCY
    elif kind == b"_emit":
        strength = _slider(settings, b"_emit", b"_weight") * (1 + _slider(settings, b"_flux"))
    alpha = round(255 * (1 - min(transparency, 1.0)))
    glow = max(1, round(15 * min(strength, 1.0))) if strength > 0 else 0
    return Material((red, green, blue, alpha), glow, slot=slot)


def material_settings(material: Material) -> dict[str, str]:
    """Return the MATL settings that `read_material` reads back. A type is glass or lit; light wins."""
    if material.glow:
        strength = f"{material.glow / 15:.6f}"
        return {"_type": "_emit", "_emit": strength, "_weight": strength, "_flux": "0"}
    if material.glass:
        clear = f"{1 - material.color[3] / 255:.6f}"
        return {"_type": "_glass", "_trans": clear, "_alpha": clear, "_weight": clear, "_ior": "0.3"}
    return {"_type": "_diffuse"}


def _slider(settings: Mapping[bytes, bytes], *keys: bytes) -> float:
    """Return the first of these settings that is a number, or 0. A bad one is no reason to lose a model."""
    for key in keys:
        try:
            value = float(settings[key][:64])
        except (KeyError, ValueError):
            continue
        if math.isfinite(value):
            return max(0.0, value)
    return 0.0
