"""Opens a mesh with the reader for its kind. Importing it imports no reader, and no kernel.

Panda3D's Assimp plugin is not used, since it crashes the process on some valid glTF files.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from voxelecs import checks
from voxelecs.errors import FormatError
from voxelecs.features.voxelizing.limits import MAX_FILE_BYTES, check_limit
from voxelecs.features.voxelizing.parts import Part, joined
from voxelecs.formats.files import StrPath, checked_path

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from panda3d.core import NodePath
    from trimesh import Scene, Trimesh

    MeshLike = StrPath | NodePath[Any] | Trimesh | Scene | tuple[ArrayLike, ArrayLike]

MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".stl", ".ply", ".bam", ".egg", ".bam.pz", ".egg.pz")
"""How the names of the files that `voxelize` reads end, in lower case."""

_Y_UP = (".glb", ".gltf", ".obj")


def describe(path: StrPath) -> dict[str, str]:
    """Return what a mesh file holds, as labelled texts. Its size is in its own units, with z up.

    Raises:
        FormatError: `voxelize` could not read it.
    """
    parts, up = read_parts(checked_path(path), None)
    with blaming(path):
        vertices, triangles = joined(parts, up)
    extent = np.ptp(vertices[np.unique(triangles)], axis=0)
    images = {id(part.look.image): part.look.image for part in parts if part.look.image is not None}
    sizes = [f"{image.shape[1]} x {image.shape[0]}" for image in images.values()]
    open_edges = _open_edges(vertices / (extent.max() or 1), triangles)
    return {
        "triangles": f"{len(triangles):,}",
        "size": " x ".join(f"{side:.4g}" for side in extent),
        "textures": f"{len(sizes)} ({', '.join(dict.fromkeys(sizes))})" if sizes else "none",
        "closed": f"no: {open_edges:,} open edges" if open_edges else "yes",
    }


def read_parts(mesh: MeshLike, up: str | None) -> tuple[list[Part], str]:
    """Return the parts of a mesh that have triangles, and the axis of theirs that is up."""
    if isinstance(mesh, str | os.PathLike):
        path = checked_path(mesh)
        suffix = next((each for each in MESH_SUFFIXES if path.name.lower().endswith(each)), None)
        with open(path, "rb") as file, blaming(path):
            if suffix is None:
                raise ValueError(f"its name must end in one of {', '.join(MESH_SUFFIXES)}")
            check_limit(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES, "it has {} bytes")
            parts = _read_file(path, suffix, up is None)
        up = up or ("y" if suffix in _Y_UP else "z")
    elif _is_a(mesh, "panda3d.core", "NodePath"):
        from voxelecs.features.voxelizing.panda_reader import node_parts

        parts = node_parts(mesh, up is None)
    elif _is_a(mesh, "trimesh", "Geometry"):
        from voxelecs.features.voxelizing.trimesh_reader import trimesh_parts

        parts = trimesh_parts(mesh)
    elif isinstance(mesh, tuple | list) and len(mesh) == 2:
        vertices, triangles = (np.asarray(checks.unmasked(each, "mesh")) for each in mesh)
        parts = [Part(np.atleast_1d(vertices), np.atleast_1d(triangles))]
    else:
        raise TypeError(
            f"mesh must be a path, a NodePath, a trimesh or (vertices, triangles), not {type(mesh).__name__}"
        )
    return [part for part in parts if len(part.triangles)], up or "z"


@contextlib.contextmanager
def blaming(mesh: object) -> Iterator[None]:
    """If the mesh is a path, turn any error in the block into a FormatError that names the file."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # the libraries raise whatever their code runs into
        if not isinstance(mesh, str | os.PathLike):
            raise
        cause = error if isinstance(error, ValueError | OSError) else f"it is damaged ({error!r})"
        raise FormatError(f"cannot read {checked_path(mesh)}: {cause}") from error


def _is_a(value: object, module: str, name: str) -> bool:
    """`isinstance` that imports nothing: a module that is not imported can have made no instance."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _read_file(path: Path, suffix: str, to_z_up: bool) -> list[Part]:
    if suffix in (".glb", ".gltf"):
        from voxelecs.features.voxelizing.gltf_reader import gltf_parts

        return gltf_parts(path)
    if suffix in (".obj", ".ply", ".stl"):
        from voxelecs.features.voxelizing.trimesh_files import file_parts

        return file_parts(path, suffix)
    from voxelecs.features.voxelizing.panda_files import load_node
    from voxelecs.features.voxelizing.panda_reader import node_parts

    return node_parts(load_node(path), to_z_up)


def _open_edges(vertices: Any, triangles: Any) -> int:
    """How many edges have an odd number of triangles. Vertices a millionth of a unit apart are the same."""
    _, places = np.unique(np.rint(vertices * 1e6).astype(np.int64).view("V24")[:, 0], return_inverse=True)
    starts = places[triangles]
    ends = np.roll(starts, 1, axis=1)
    edges = (np.minimum(starts, ends) * len(vertices) + np.maximum(starts, ends))[starts != ends]
    return int(np.count_nonzero(np.unique(edges, return_counts=True)[1] & 1))
