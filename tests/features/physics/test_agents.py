import esper

from voxelecs import Body, tick
from voxelecs.samples import agents


def test_the_agents_get_where_they_are_going_without_getting_stuck(base):
    world = agents.build(base, view_distance=64)
    world.settle()
    walkers = [components for _, components in esper.get_components(Body, agents.Walker)]
    climbed, longest_wait = set(), 0
    for _ in range(600):
        tick(1 / 30)
        for body, walker in walkers:
            if walker.request is not None:
                assert walker.request.result()
            longest_wait = max(longest_wait, walker.stuck_for)
            if body.on_ground and body.position[2] == 4:
                climbed.add(body)
    assert len(climbed) >= 3
    assert longest_wait < 1.5
