"""Moving the floating origin without moving what the camera sees."""

from __future__ import annotations

from panda3d.core import LVector3, NodePath, PandaNode

from voxelecs.checks import Voxel
from voxelecs.rendering.frame import Frame


def move_origin(frame: Frame, origin: Voxel, camera: NodePath[PandaNode] | None) -> LVector3:
    """Rebase, and move the camera, or the node that carries it, equally. Returns the shift in the scene."""
    old = frame.origin
    before = frame.to_scene(old)
    frame.rebase(origin)
    shift = LVector3(*(now - was for now, was in zip(frame.to_scene(old), before, strict=True)))
    if camera is not None:
        top, carrier = camera.get_top(), camera
        while carrier.has_parent() and not carrier.get_parent().is_ancestor_of(frame.root):
            carrier = carrier.get_parent()
        if carrier != top:
            carrier.set_pos(carrier.get_pos() + carrier.get_parent().get_relative_vector(top, shift))
    return shift
