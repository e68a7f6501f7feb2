"""Shows the other players of a network game as figures, with their names above them."""

from __future__ import annotations

import colorsys
import math
import zlib
from typing import Any

from direct.showbase.ShowBase import ShowBase
from panda3d.core import NodePath, TextNode

from voxelecs import Blocks, block_node, net

CHEST = 1.0  # the model's origin is this far above the feet, since it is lit by the voxel there
RELIGHT_SECONDS = 0.5  # a figure that stands still must notice a new lamp


def plain(text: str) -> str:
    """Text from the network, fit for a TextNode, which takes some control characters as markup."""
    in_font: Any = TextNode("font").has_character  # it takes one 16-bit character on Windows
    return "".join(c if c.isprintable() and c <= "\uffff" and in_font(c) else "?" for c in text)


class Figure:
    """Boxes in a colour that follows from the name. It faces +y, and `root` is at its feet."""

    def __init__(self, name: str) -> None:
        hue, blocks = zlib.crc32(name.encode()) % 360 / 360, Blocks()
        shirt = blocks.add("shirt", color=colorsys.hsv_to_rgb(hue, 0.7, 0.9))
        skin, dark = blocks.add("skin", color=(0.9, 0.7, 0.55)), blocks.add("dark", color=(0.16, 0.17, 0.25))
        self.root: NodePath[Any] = NodePath("figure")
        self.model = self.root.attach_new_node("model")
        self.model.set_z(CHEST)
        self.lit: tuple[int, ...] = ()  # where and when

        def box(block: int, top: tuple[float, float, float], size: tuple[float, float, float]) -> Any:
            """It hangs from the middle of its top, and turns about that."""
            joint, part = self.model.attach_new_node("joint"), block_node(block, blocks)
            joint.set_pos(top[0], top[1], top[2] - CHEST)
            part.reparent_to(joint)
            part.set_pos_hpr_scale((0, 0, -size[2] / 2), (0, 0, 0), size)
            part.flatten_light()
            return joint

        box(shirt, (0, 0, 1.38), (0.48, 0.26, 0.66))
        box(skin, (0, 0, 1.78), (0.4, 0.4, 0.4))
        box(dark, (0, -0.02, 1.82), (0.43, 0.42, 0.12))
        self.limbs = []
        for side in (-1, 1):
            box(dark, (0.09 * side, 0.2, 1.63), (0.07, 0.02, 0.07))
            self.limbs.append((side, box(dark, (0.125 * side, 0, 0.72), (0.22, 0.24, 0.72))))
            self.limbs.append((-side, box(skin, (0.33 * side, 0, 1.36), (0.17, 0.2, 0.64))))

        text = TextNode("name")
        text.set_text(plain(name))
        text.set_align(TextNode.A_center)
        text.set_card_color((0, 0, 0, 0.45))
        text.set_card_as_margin(0.2, 0.2, 0, 0)
        text.set_bin("fixed")  # the card, and then the letters
        self.label = self.root.attach_new_node(text)
        self.label.set_z(2.05)
        self.label.set_billboard_point_eye()
        self.label.set_light_off(1)
        self.label.set_depth_write(False)


class Figures:
    """Keeps a `Figure` for each player that a client can see, until its world is closed."""

    def __init__(self, base: ShowBase, client: net.Client) -> None:
        self.base, self.client = base, client
        self.figures: dict[net.Remote, Figure] = {}
        base.task_mgr.add(self.update, "figures", sort=49)

    def update(self, task: Any) -> Any:
        if self.client.world.closed:
            return task.done
        known, self.figures = self.figures, {}
        for _, remote in self.client.entities.players:
            figure = self.figures[remote] = known.get(remote) or Figure(remote.name or "")
            if remote.node is None:
                figure.root.reparent_to(self.base.render)
                remote.node = figure.root  # the client moves and turns it, and detaches it at the end
            self.animate(figure, remote, task.time)
        return task.cont

    def animate(self, figure: Figure, remote: net.Remote, time: float) -> None:
        x, y, z = remote.position
        lit = math.floor(x), math.floor(y), math.floor(z + CHEST), int(time / RELIGHT_SECONDS)
        if lit != figure.lit:
            figure.lit = lit
            self.client.world.light_model(figure.model)
        swing = min(math.hypot(*remote.velocity[:2]), 4) * 9 * math.sin(9 * time)
        for side, limb in figure.limbs:
            limb.set_p(side * swing)
        distance = figure.label.get_distance(self.base.camera)
        figure.label.set_scale(0.1 + 0.028 * distance)  # so that it can be read from afar
        if distance < 0.9:  # players start in one place, and pass through each other
            figure.root.hide()
        else:
            figure.root.show()
