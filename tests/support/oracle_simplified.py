"""The slow, obvious twin of `meshing.simplify`. It starts from the faces that `oracle` expects."""

import itertools
from collections import defaultdict

import numpy as np

from tests.support.oracle import AO, BLUE, SKY, UNIT
from voxelecs.meshing import vertex


def merged_quads(faces):
    """What some cube faces of one pass and direction become, as a set in the form of `quads_of`."""
    planes, quads = defaultdict(dict), set()
    for face in faces:
        u, v = vertex.FACE_AXES[face.face]
        corners = sorted(face.corners, key=lambda corner: (corner[v], corner[u]))
        shading = np.array([(corner[AO], *corner[SKY : BLUE + 1]) for corner in corners])
        planes[face.voxel[face.face // 2]][face.voxel[u], face.voxel[v]] = face, shading
    for left in planes.values():
        while left:
            quads.add(_grow(left, *min(left)))
    return quads


def _grow(left, u, v):
    """Takes the longest run along v, and then as many such runs as lie beside it."""
    first, own = left[u, v]

    def is_alike(cell):
        if cell not in left or left[cell][0].block != first.block:
            return False
        ao, *light = np.abs(left[cell][1].mean(axis=0) - own.mean(axis=0))
        return ao <= 1 and max(light) <= vertex.LIGHT_UNIT / 2

    length = next(k for k in itertools.count() if not is_alike((u, v + k)))
    width = next(k for k in itertools.count() if not all(is_alike((u + k, v + j)) for j in range(length)))
    cells = list(itertools.product(range(u, u + width), range(v, v + length)))
    total = sum(left.pop(cell)[1] for cell in cells)
    means = (total + len(cells) // 2) // len(cells)
    means[:, 0] = np.diff((total[:, 0].cumsum() + len(cells) // 2) // len(cells), prepend=0)
    points = np.tile(first.voxel, (4, 1))
    points[:, first.face // 2] += 1 - first.face % 2
    points[:, vertex.FACE_AXES[first.face]] += [(0, 0), (width, 0), (0, length), (width, length)]
    return first.block, frozenset(map(tuple, np.hstack([points * UNIT, means]).tolist()))


def quads_of(quads):
    """(Q, 4) vertices as a set: each quad's block, and its corners' positions, occlusion and light."""
    corners = np.dstack([quads["position"], quads["shade"] & 3, quads["light"]]).tolist()
    found = {
        (block, frozenset(map(tuple, quad)))
        for block, quad in zip(quads["block"][:, 0].tolist(), corners, strict=True)
    }
    assert len(found) == len(quads), "a quad is drawn twice"
    return found
