"""Making bodies, and letting them move."""

import esper

from voxelecs import Body, tick


def spawn(world, position, **options):
    body = Body(world, position, **options)
    esper.create_entity(body)
    return body


def wait(seconds):
    for _ in range(round(seconds * 10)):
        tick(0.1)
