"""Making bodies, and letting them move."""

import esper
import numpy as np

from voxelecs import Body, tick


def spawn(world, position, **options):
    body = Body(world, position, **options)
    esper.create_entity(body)
    return body


def wait(seconds):
    for _ in range(round(seconds * 10)):
        tick(0.1)


def entity_of(body):
    return next(entity for entity, other in esper.get_component(Body) if other is body)


def positions(bodies):
    return np.array([body.position for body in bodies])


def overlap_depths(bodies):
    """(N, N): how far each two bodies overlap, on the axis where that is least. It is negative for a gap."""
    lo, hi = np.array([body.box for body in bodies]).transpose(1, 0, 2)
    depths = np.minimum(hi[:, None] - lo, hi - lo[:, None]).min(axis=2)
    np.fill_diagonal(depths, -np.inf)
    return depths


def is_in_a_block(world, box):
    """For worlds of whole blocks, read voxel by voxel."""
    first, last = np.floor(np.add(box[0], 1e-5)).astype(int), np.ceil(np.subtract(box[1], 1e-5)).astype(int)
    return bool(world[tuple(map(slice, first.tolist(), last.tolist()))].any())
