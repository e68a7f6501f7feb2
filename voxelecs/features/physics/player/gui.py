"""Tells whether the mouse is over the game's own DirectGui widgets."""

from __future__ import annotations

from typing import Any

from panda3d.core import LPoint3, LVecBase4, LVector3, NodePath, PGFrameStyle, PGVirtualFrame


def is_mouse_over_gui(base: Any) -> bool:
    """Whether it is over a widget that takes clicks, or over one that is drawn there.

    Panda3D knows only of the first kind. Frames, labels and disabled buttons are of the second.
    """
    watcher = getattr(base, "mouseWatcherNode", None)
    if watcher is None or not watcher.has_mouse():
        return False
    if watcher.is_over_region():
        return True
    x, y = watcher.get_mouse()
    mouse = LPoint3(LVector3.rfu(x, 0, y))
    roots = [root for name in ("render2d", "render2dp") if (root := getattr(base, name, None)) is not None]
    return any(_is_drawn_at(item, mouse) for root in roots for item in root.find_all_matches("**/+PGItem"))


def _is_drawn_at(item: NodePath[Any], mouse: LPoint3) -> bool:
    if item.is_hidden() or item.get_net_transform().is_singular():
        return False
    for above in item.get_parent().get_ancestors():  # a scrolled frame shows only a part of its canvas
        node: Any = above.node()
        clips = isinstance(node, PGVirtualFrame) and node.has_clip_frame()
        if clips and not _is_inside(above, node.get_clip_frame(), mouse):
            return False
    return any(_is_inside(item, frame, mouse) for frame in _drawn_frames(item.node()))


def _drawn_frames(item: Any) -> list[LVecBase4]:
    """Left, right, bottom and top of all that a widget draws. A frame that groups a HUD draws nothing."""
    state, frames = item.get_state(), []
    style = item.get_frame_style(state)
    if item.has_frame() and style.get_type() != PGFrameStyle.T_none and style.get_color()[3] > 0:
        frames.append(item.get_frame())
    for part in item.get_state_def(state).get_children():
        if part.get_sort() > 0 and (bounds := part.get_tight_bounds()):  # its image, geom or text
            (left, bottom), (right, top) = map(_on_screen, bounds)
            frames.append(LVecBase4(left, right, bottom, top))
    return frames


def _is_inside(node: NodePath[Any], frame: LVecBase4, mouse: LPoint3) -> bool:
    x, y = _on_screen(node.get_relative_point(node.get_top(), mouse))
    left, right, bottom, top = frame
    return min(left, right) <= x <= max(left, right) and min(bottom, top) <= y <= max(bottom, top)


def _on_screen(point: LPoint3) -> tuple[float, float]:
    return point.dot(LVector3.right()), point.dot(LVector3.up())
