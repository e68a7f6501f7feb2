"""The pieces that the HUD and the panel are made of."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from direct.gui import DirectGuiGlobals
from direct.gui.DirectButton import DirectButton
from panda3d.core import (
    CardMaker,
    DynamicTextFont,
    NodePath,
    SamplerState,
    TextFont,
    TextNode,
    Texture,
    TransparencyAttrib,
)

from voxelecs import Blocks, icon_texture
from voxelecs.samples.survival.components import Stack

Color = tuple[float, float, float, float]
Frame = tuple[float, float, float, float]  # left, right, bottom, top

SLOT = 0.14  # from one slot's middle to the next
WHITE, GOLD, DARK, PALE = (1, 1, 1, 1), (1, 0.85, 0.45, 1), (0.05, 0.06, 0.09, 0.6), (1, 1, 1, 0.13)


def card(parent: NodePath[Any], frame: Frame, color: Color) -> NodePath[Any]:
    maker = CardMaker("card")
    maker.set_frame(*frame)
    node = parent.attach_new_node(maker.generate())
    node.set_color(color)
    node.set_transparency(TransparencyAttrib.M_alpha)
    return node


def square(half: float) -> Frame:
    return -half, half, -half, half


@cache
def _font() -> TextFont:
    """Panda3D's own, but with mipmaps, so that it can be read in a small window."""
    font = TextNode.get_default_font().make_copy()
    if isinstance(font, DynamicTextFont):
        font.minfilter = SamplerState.FT_linear_mipmap_linear
    return font


def label(
    parent: NodePath[Any], x: float, y: float, text: str = "", size: float = 0.048, align: str = "left"
) -> TextNode:
    node = TextNode("label")
    node.text, node.align = text, getattr(TextNode, f"A_{align}")
    node.font = _font()
    node.set_shadow(0.06, 0.06)
    parent.attach_new_node(node).set_pos_hpr_scale((x, 0, y), (0, 0, 0), (size, size, size))
    return node


def spoken(item: str) -> str:
    return item.replace("_", " ")


@lru_cache(maxsize=256)  # an icon takes longer than a frame to draw
def _icon(item: str, blocks: Blocks) -> Texture:
    return icon_texture(item, blocks, 128)


class Slot:
    """Shows a stack. With `on_click` it is a button."""

    def __init__(
        self,
        parent: NodePath[Any],
        blocks: Blocks,
        x: float,
        y: float,
        on_click: Callable[[], None] | None = None,
    ) -> None:
        self.blocks, self.stack = blocks, Stack("", 0)
        half = SLOT * 0.46
        self.root: Any  # a NodePath or a DirectButton
        if on_click is None:
            self.root = card(parent, square(half), DARK)
        else:
            self.root = DirectButton(
                parent,
                relief=DirectGuiGlobals.FLAT,
                frameSize=square(half),
                frameColor=(PALE, (1, 1, 1, 0.4), (1, 1, 1, 0.28)),  # at rest, pressed, under the mouse
                command=on_click,
            )
        self.root.set_pos(x, 0, y)
        self.border = self.root.attach_new_node("border")
        for turn in range(4):
            card(self.border, (-half - 0.006, half + 0.006, half, half + 0.006), GOLD).set_r(90 * turn)
        self.icon = card(self.root, square(half * 0.85), WHITE)
        self.amount = label(self.root, half - 0.006, 0.008 - half, align="right")
        self.show(None)

    def show(self, stack: Stack | None, chosen: bool = False) -> None:
        self.border.show() if chosen else self.border.hide()
        self.icon.show() if stack else self.icon.hide()
        if stack and stack.item != self.stack.item:
            self.icon.set_texture(_icon(stack.item, self.blocks))
        if (stack := stack or self.stack._replace(amount=0)) != self.stack:
            self.stack, self.amount.text = stack, str(stack.amount) if stack.amount > 1 else ""


class Bar:
    """Shows a share, from 0 to 1."""

    def __init__(self, parent: NodePath[Any], x: float, y: float, width: float, color: Color) -> None:
        card(parent, (x - 0.005, x + width + 0.005, y - 0.015, y + 0.015), DARK)
        self.fill = card(parent, (0, width, y - 0.01, y + 0.01), color)
        self.fill.set_x(x)

    def show(self, share: float) -> None:
        self.fill.set_sx(min(max(share, 1e-3), 1))
