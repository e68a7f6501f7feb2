"""Hills of smooth ground as arrays, and the geometry of their meshes."""

import numpy as np

from tests.support.chunk_box import ChunkBox
from voxelecs import Blocks

CORNER = (-16, -16, -16)
X, Y, Z = np.meshgrid(*[np.arange(-16, 16) + 0.5] * 3, indexing="ij")


def junction_blocks():
    blocks = Blocks.default()
    blocks.add("soil", color="red", smooth=True)
    blocks.add("reed", color="lime", shape="cross", sway=True)
    return blocks


def hills(blocks, seed, steepness=1.0, height=0.0):
    """The ids and magnitudes of the 32 voxels about the origin."""
    a, b, c = np.random.default_rng(seed).uniform(0, 7, 3)
    return ground(
        blocks, steepness * (np.sin(X / 3 + a) + np.sin(Y / 4 + b) + np.sin((X + Y) / 5 + c)) + height - Z
    )


def ground(blocks, depth):
    magnitudes = np.rint(np.minimum(abs(depth) / 2, 1) * 127).astype(np.uint8)
    return np.where(depth > 0, blocks["soil"], 0).astype(np.uint16), magnitudes


def meshed(blocks, ids, magnitudes, size=16, corner=CORNER, **options):
    """Each mesh with its chunk's corner, measured as if the arrays began at `CORNER`."""
    box = ChunkBox(ids, corner, size, blocks, magnitudes=magnitudes)
    corners = np.multiply(list(box.chunks), size) - corner + CORNER
    return [pair for pair in zip(box.meshes(list(box.chunks), **options), corners, strict=True) if pair[0]]


def quads_of(meshes, render_pass):
    """(N, 4) vertices, and their (N, 4, 3) positions."""
    parts = [(mesh.pass_vertices(render_pass).reshape(-1, 4), corner) for mesh, corner in meshes]
    positions = [quads["position"] / 256 + corner for quads, corner in parts]
    return np.concatenate([quads for quads, _ in parts]), np.concatenate(positions)


def triangles_of(quads):
    return quads[:, [(0, 1, 2), (0, 2, 3)]].reshape(-1, 3, 3)


def ground_triangles(meshes):
    parts = [(mesh.smooth, corner) for mesh, corner in meshes if mesh.smooth]
    return np.concatenate([(s.vertices["position"] / 256 - 1 + corner)[s.indices] for s, corner in parts])


def heights_over(triangles, x, y):
    """Where a vertical line meets the triangles that face up, from the lowest."""
    lo, hi = triangles.min(axis=1), triangles.max(axis=1)
    near = triangles[(lo[:, 0] <= x) & (x <= hi[:, 0]) & (lo[:, 1] <= y) & (y <= hi[:, 1])]
    u, v = near[..., 0] - x, near[..., 1] - y
    weights = np.roll(u, -1, 1) * np.roll(v, -2, 1) - np.roll(u, -2, 1) * np.roll(v, -1, 1)
    met = (weights >= 0).all(axis=1) & (weights.sum(axis=1) > 0)
    return np.sort((weights * near[..., 2])[met].sum(axis=1) / weights[met].sum(axis=1))
