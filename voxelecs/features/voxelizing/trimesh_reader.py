"""Takes the parts from trimesh's objects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import trimesh
from numpy.typing import NDArray
from trimesh.visual.material import MultiMaterial, PBRMaterial

from voxelecs.features.voxelizing.attachments import Textures
from voxelecs.features.voxelizing.limits import MAX_NODES, check_limit
from voxelecs.features.voxelizing.parts import GREY, WHITE, Look, Part, plain_look, srgb_bytes


def trimesh_parts(mesh: Any) -> list[Part]:
    """Return the parts of a `Trimesh` or a `Scene`. Points and lines have none."""
    textures, painted = Textures(), dict[int, list[Part]]()
    parts = []
    for each, matrix in _instances_in(mesh):
        if id(each) not in painted:
            painted[id(each)] = list(_painted(each, textures))
        parts += [part._replace(matrix=matrix) for part in painted[id(each)]]
    return parts


def _instances_in(mesh: Any) -> Iterator[tuple[Any, NDArray[np.float64] | None]]:
    """Yield each placed `Trimesh`, with its matrix as a `Part` has it."""
    if isinstance(mesh, trimesh.Trimesh):
        yield mesh, None
    elif isinstance(mesh, trimesh.Scene):
        check_limit(len(mesh.graph.nodes), MAX_NODES, "the scene has {} nodes")
        for node in mesh.graph.nodes_geometry:
            matrix, name = mesh.graph[node]
            if isinstance(each := mesh.geometry.get(name), trimesh.Trimesh):
                yield each, np.asarray(matrix, np.float64).T


def _painted(mesh: Any, textures: Textures) -> Iterator[Part]:
    part, visual = Part(np.asarray(mesh.vertices), np.asarray(mesh.faces)), mesh.visual
    if visual.kind == "vertex":
        yield part._replace(colors=np.asarray(visual.vertex_colors, np.uint8))
    elif visual.kind == "face":
        yield part._replace(colors=np.asarray(visual.face_colors, np.uint8)[:, np.newaxis])
    elif visual.kind != "texture":
        yield part
    elif isinstance(visual.material, MultiMaterial):
        numbers = np.zeros(len(part.triangles)) if visual.face_materials is None else visual.face_materials
        for number, material in enumerate(visual.material.materials):
            own = part._replace(triangles=part.triangles[np.equal(numbers, number)])
            yield _with_material(own, material, visual, textures)
    else:
        part, own = (
            _with_material(part, visual.material, visual, textures),
            mesh.vertex_attributes.get("color"),
        )
        if own is not None and np.shape(own) in ((len(part.vertices), 3), (len(part.vertices), 4)):
            # trimesh keeps them here if the file has texture coordinates or a material too.
            part = part._replace(
                colors=trimesh.visual.color.to_rgba(own if np.max(own) <= 1 else np.uint8(own))
            )
        yield part


def _with_material(part: Part, material: Any, visual: Any, textures: Textures) -> Part:
    if isinstance(material, PBRMaterial):
        image, mode = material.baseColorTexture, material.alphaMode
        factor = (WHITE if material.baseColorFactor is None else material.baseColorFactor) / 255
        colors = srgb_bytes(factor * unit_colors(visual.vertex_attributes.get("color")), linear=True)
        cutoff = 0.5 if material.alphaCutoff is None else material.alphaCutoff
        look = Look(cutoff=cutoff if mode == "MASK" else 0, blended=mode == "BLEND")
    else:
        image = material.image
        if image is not None and _is_placeholder(image):
            image = None
        # A texture replaces the diffuse colour, which exporters then fill with anything, even black.
        is_textured = image is not None and visual.uv is not None
        is_default = np.array_equal(material.diffuse, trimesh.visual.color.DEFAULT_COLOR)
        is_unset = is_default and "kd" not in material.kwargs
        colors = np.array(WHITE if is_textured else GREY if is_unset else material.diffuse, np.uint8)
        pixels = textures.pixels(image) if is_textured else None
        look, opacity = plain_look(pixels, float(np.ravel(material.kwargs.get("d", 1))[-1]))
        colors[3] = round(255 * opacity)
    if image is None or visual.uv is None:
        return part._replace(colors=colors, look=look)
    look = look._replace(image=textures.pixels(image))
    return part._replace(colors=colors, look=look, uvs=np.asarray(visual.uv)[:, :2])


def _is_placeholder(image: Any) -> bool:
    """Whether it is what trimesh gives a mesh that has texture coordinates and no material."""
    blank = trimesh.visual.material.empty_material().image
    return bool(image.size == blank.size and image.tobytes() == blank.tobytes())


def unit_colors(colors: Any) -> NDArray[np.float32]:
    """Return RGBA from 0 to 1, given RGB or RGBA as floats or as integers of their full range, or None."""
    if colors is None:
        return np.ones(4, np.float32)
    given = np.asarray(colors)
    rgba = np.ones((len(given), 4), np.float32)
    rgba[:, : given.shape[1]] = given / (1 if given.dtype.kind == "f" else np.iinfo(given.dtype).max)
    return rgba
