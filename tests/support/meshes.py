"""Meshes for the tests of `voxelize`, and ways to look at the models that it gives."""

from __future__ import annotations

import io

import numpy as np
import trimesh
from PIL import Image

RED, GREEN, BLUE, YELLOW = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)
QUARTERS = np.array([[BLUE, YELLOW], [RED, GREEN]], np.uint8)  # as a picture, with the top row first
SQUARE = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], float), np.array([(0, 1, 2), (0, 2, 3)])


def pair(mesh):
    return np.array(mesh.vertices), np.array(mesh.faces)


def box(lo=(0, 0, 0), hi=(1, 1, 1)):
    return pair(trimesh.creation.box(bounds=[lo, hi]))


def ball(center=(0, 0, 0), radius=1.0, subdivisions=3):
    vertices, triangles = pair(trimesh.creation.icosphere(subdivisions, radius))
    return vertices + center, triangles


def torus():
    return pair(trimesh.creation.torus(1, 0.35, 24, 12))


def cup():
    profile = [(0, 0), (1, 0), (1, 2), (0.75, 2), (0.75, 0.3), (0, 0.3)]
    return pair(trimesh.creation.revolve(profile, sections=24))


def together(*meshes):
    starts = np.cumsum([0] + [len(vertices) for vertices, _ in meshes])
    triangles = [each + start for (_, each), start in zip(meshes, starts, strict=False)]
    return np.concatenate([vertices for vertices, _ in meshes]), np.concatenate(triangles)


def turned(mesh, seed):
    rotation = trimesh.transformations.random_rotation_matrix(np.random.default_rng(seed).random(3))
    return mesh[0] @ rotation[:3, :3], mesh[1]


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(file, "PNG")
    return file.getvalue()


def textured_square(pixels, repeats=1, **material):
    visual = trimesh.visual.TextureVisuals(
        uv=SQUARE[0][:, :2] * repeats,
        material=trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(pixels), **material),
    )
    return trimesh.Trimesh(*SQUARE, visual=visual, process=False)


def filled(model):
    """Which voxels of the model's box it has."""
    grid = np.zeros(model.size, bool)
    grid[tuple(model.cells.T)] = True
    return grid


def colors_by_cell(model):
    return {
        tuple(cell): tuple(color)
        for cell, color in zip(model.cells.tolist(), model.colors.tolist(), strict=True)
    }


def picture(model):
    """The RGB of a model that is one voxel high, seen from above with the top row first. Holes are -1."""
    assert model.size[2] == 1
    pixels = np.full((*model.size[:2], 3), -1)
    pixels[tuple(model.cells[:, :2].T)] = model.colors[:, :3]
    return pixels.transpose(1, 0, 2)[::-1]
