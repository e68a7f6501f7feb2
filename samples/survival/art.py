"""Small pictures, as text: each letter is a pixel of a colour in `PALETTE`."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

PALETTE = {
    "k": "1c1c22",
    "K": "3d3d48",
    "s": "6f7680",
    "S": "b9c0c8",
    "w": "f3f1ea",
    "b": "5b3a1c",
    "B": "93602c",
    "o": "cf9145",
    "y": "d9b13b",
    "Y": "f4dc7a",
    "g": "3f7a2a",
    "G": "8cc152",
    "r": "b23a48",
    "R": "ee8a8f",
}
_CHOP = """
    ............ .....aaaa... ....aAAAAa.. ...aAAcAAAa. ...aAAAcAAa. ...aAAAAAAa.
    ...aAAAAAa.. ...wwaaaa... .wwwS....... .wwS........ ..wS........ ............"""
ITEMS = {
    "seeds": """
        ............ ............ ......G..... ..G...gG.... ..gG...g.... ...g.....G..
        .....G...gG. .G...gG...g. .gG...g..... ..g.....Gg.. ....Gg...... ............""",
    "grain": """
        .......Y..Y. .....Y.yYYy. ....YyYyYy.. ....yYyYyYYY .....yYyYyy. .....oyoyY..
        ....bbyo.... ...oybb..... ..oyoy...... .oyoy....... .y.o........ ............""",
    "bread": """
        ............ ............ .......BBB.. .....BBoooB. ....BooYooB. ..BBoYooYoB.
        .BooooYooBb. .BoYooooBb.. .BooYoBBb... .bBBBBbb.... ..bbbb...... ............""",
    "coal": """
        ............ ............ ....kkkk.... ...kKsKKk... ..kKsKKKkk.. ..kKKKkKKKk.
        .kKKKkKsKKk. .kKKKKKKKkk. .kkKKKkKkk.. ..kkkkkkk... ............ ............""",
    "iron": """
        ............ ............ ............ .......sss.. ....sssSwws. .sssSwwwSSs.
        .sSwwwSSSSs. .sSSSSSSsss. .sSSSsss.... ..sss....... ............ ............""",
    "pickaxe": """
        ............ ...sSSSSs... ..sSwwSSSBb. ...ssssSSs.. ......BbSSs. .....Bb.sSS.
        ....Bb..sSS. ...Bb...sSS. ..Bb....sSs. .Bb......s.. .b.......... ............""",
    "raw_meat": _CHOP.translate(str.maketrans("aAc", "rRw")),
    "roast": _CHOP.translate(str.maketrans("aAc", "bBo")),
}


def item_picture(name: str) -> NDArray[np.uint8]:
    """RGBA, 16 pixels a side. The words of a text are its rows, and a dot is clear."""
    colors = {letter: [*bytes.fromhex(color), 255] for letter, color in PALETTE.items()} | {".": [0] * 4}
    pixels = np.array([[colors[letter] for letter in row] for row in ITEMS[name].split()], np.uint8)
    return np.pad(pixels, ((2, 2), (2, 2), (0, 0)))


def furrowed(soil: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A picture of soil, damp and ploughed."""
    picture = soil.astype(float)
    picture[..., :3] *= np.where(np.arange(len(soil)) * 8 // len(soil) % 2, 0.55, 0.8)[:, None, None]
    return picture.astype(np.uint8)
