"""What the debug overlay draws: a panel with a frame-time graph, and wire boxes in the world."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import (
    CardMaker,
    Geom,
    GeomLines,
    GeomNode,
    GeomVertexData,
    GeomVertexFormat,
    NodePath,
    SamplerState,
    TextNode,
    Texture,
    TransparencyAttrib,
)

from voxelecs.checks import Voxel
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.sun import SHADOW_CAMERA_MASK

Color = tuple[int, int, int]

FRAME_COLOR: Color = (150, 160, 175)
TICK_COLOR: Color = (70, 200, 255)
BUDGET_COLOR: Color = (255, 200, 40)
_BACKGROUND: Color = (12, 14, 20)
_COLUMNS, _ROWS = 128, 64  # powers of two, for the software renderer
_MIN_TOP_MS = 20.0

_WIDTH, _MARGIN, _GRAPH_HEIGHT, _TEXT_SCALE = 1.06, 0.025, 0.2, 0.042  # in aspect2d's units
_ABOVE_ALL = 1000  # overrides the terrain's shader, and a game's lights and fog

_CORNERS = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)], np.float32)
_EDGES = _CORNERS[[end for a in range(8) for bit in (1, 2, 4) if not a & bit for end in (a, a | bit)]]
_LINE_VERTEX = np.dtype([("position", np.float32, 3), ("color", np.uint8, 4)])
_INSET = 0.01  # of a box's edge, so that neighbours' lines do not coincide


class Graph:
    """The last frames' times, as a picture with the newest column on the right."""

    def __init__(self) -> None:
        self._times = np.zeros((_COLUMNS, 2), np.float32)
        self._count = 0

    def record(self, frame_ms: float, tick_ms: float) -> None:
        self._times[self._count % _COLUMNS] = frame_ms, tick_ms
        self._count += 1

    @property
    def times(self) -> NDArray[np.float32]:
        """(frames, 2): the milliseconds of each recorded frame and of its tick, in no order."""
        return self._times[: max(self._count, 1)]

    @property
    def top_ms(self) -> float:
        """The time at the picture's top. It doubles until nine frames in ten fit; spikes are clipped."""
        usual = float(np.sort(self.times[:, 0])[len(self.times) * 9 // 10])
        return float(_MIN_TOP_MS * 2 ** np.ceil(np.log2(max(usual / _MIN_TOP_MS, 1))))

    def picture(self, budget_ms: float | None) -> NDArray[np.uint8]:
        """RGB `[row, column]`, bottom row first."""
        rows_a_ms = _ROWS / self.top_ms
        heights = np.roll(self._times, -self._count, 0) * rows_a_ms
        rows = np.arange(_ROWS)[:, None]
        shades = np.where(rows < heights[:, 1], 2, rows < heights[:, 0])
        if budget_ms is not None and budget_ms * rows_a_ms < _ROWS:
            shades[int(budget_ms * rows_a_ms), ::2] = 3
        return np.array([_BACKGROUND, FRAME_COLOR, TICK_COLOR, BUDGET_COLOR], np.uint8).take(shades, 0)


class Panel:
    """The graph, a coloured legend and some text, hanging from the top right corner of the window."""

    def __init__(self, corner: NodePath[Any]) -> None:
        self.root = corner.attach_new_node("voxelecs-overlay")
        self.root.set_pos(-_WIDTH - 2 * _MARGIN, 0, -2 * _MARGIN)
        self._back = self._card(-_MARGIN, _WIDTH + _MARGIN, 1.0)
        self._back.set_z(_MARGIN)
        self._back.set_color(0, 0, 0, 0.65)
        self._back.set_transparency(TransparencyAttrib.M_alpha)
        self._texture = Texture("frame times")
        self._texture.setup_2d_texture(_COLUMNS, _ROWS, Texture.T_unsigned_byte, Texture.F_rgb8)
        self._texture.set_compression(Texture.CM_off)
        self._texture.minfilter = self._texture.magfilter = SamplerState.FT_nearest
        self._texture.wrap_u = self._texture.wrap_v = SamplerState.WM_clamp
        self._card(0, _WIDTH, _GRAPH_HEIGHT).set_texture(self._texture)
        self._labels: dict[tuple[int, int], TextNode] = {}

    def draw_graph(self, picture: NDArray[np.uint8]) -> None:
        self._texture.set_ram_image_as(picture.tobytes(), "RGB")

    def write(self, rows: Sequence[Sequence[tuple[str, Color]]]) -> None:
        """Set the text: rows of coloured cells, spread evenly. The layout must not change between calls."""
        for row, cells in enumerate(rows):
            for column, (text, color) in enumerate(cells):
                label = self._labels.get((row, column)) or self._label(row, column, len(cells), color)
                if label.text != text:  # laying text out is the slowest thing here
                    label.text = text
        self._back.set_sz(_GRAPH_HEIGHT + (len(rows) + 0.4) * 1.1 * _TEXT_SCALE + 2 * _MARGIN)

    def close(self) -> None:
        self.root.remove_node()
        self._texture.release_all()  # Panda3D's cache of render states would keep it for a while

    def _label(self, row: int, column: int, columns: int, color: Color) -> TextNode:
        label = self._labels[row, column] = TextNode("label")
        label.set_text_color(color[0] / 255, color[1] / 255, color[2] / 255, 1)
        node = self.root.attach_new_node(label)
        node.set_scale(_TEXT_SCALE)
        node.set_pos(_WIDTH * column / columns, 0, -_GRAPH_HEIGHT - (row + 1.1) * 1.1 * _TEXT_SCALE)
        return label

    def _card(self, left: float, right: float, height: float) -> NodePath[Any]:
        maker = CardMaker("card")
        maker.set_frame(left, right, -height, 0)
        return self.root.attach_new_node(maker.generate())


class WireBoxes:
    """Coloured cubes on a world's grid, in one Geom that follows its root and its floating origin."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._node = GeomNode("voxelecs-chunk-boxes")
        self._node.set_into_collide_mask(0)
        self.root: NodePath[Any] = NodePath(self._node)
        self.root.set_shader_off(_ABOVE_ALL)
        self.root.set_light_off(_ABOVE_ALL)
        self.root.set_fog_off(_ABOVE_ALL)
        self.root.set_texture_off(_ABOVE_ALL)
        self.root.hide(SHADOW_CAMERA_MASK)
        frame.anchor(self.root, frame.origin)

    def draw(self, coords: Sequence[Voxel], colors: Sequence[Color], size: int, near: Voxel) -> None:
        """Replace the boxes. `coords` count cubes of `size` voxels, and are most precise around `near`."""
        self._node.remove_all_geoms()
        if not coords:
            return
        vertices = np.empty((len(coords), len(_EDGES)), _LINE_VERTEX)
        offsets = (np.array(coords, np.int64) - near)[:, None]
        vertices["position"] = size * (offsets + _INSET + (1 - 2 * _INSET) * _EDGES)
        vertices["color"] = np.array([(*color, 255) for color in colors], np.uint8)[:, None]
        data = GeomVertexData("boxes", GeomVertexFormat.get_v3c4(), Geom.UH_static)
        data.modify_array_handle(0).copy_data_from(vertices.reshape(-1).view(np.uint8))
        lines = GeomLines(Geom.UH_static)
        lines.set_nonindexed_vertices(0, vertices.size)
        geom = Geom(data)
        geom.add_primitive(lines)
        self._node.add_geom(geom)
        self._frame.anchor(self.root, (near[0] * size, near[1] * size, near[2] * size))

    def close(self) -> None:
        self._frame.release(self.root)
