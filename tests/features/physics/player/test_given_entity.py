import esper
import pytest

from tests.support.bodies import wait
from voxelecs import Body, FirstPerson, PlayerState, UsageError


def test_a_given_entity_is_driven_and_handed_back_as_it_was(make_world, base):
    world = make_world()
    body = Body(world, (3, 4, 0), height=1.2, gravity=20, careful=True)
    entity = esper.create_entity(body)
    player = FirstPerson(world, base, entity=entity)
    assert (player.entity, player.body, player.position, len(world.bodies)) == (entity, body, (3, 4, 0), 1)
    player.heading = 90
    player.press("forward")
    player.press("crouch")
    wait(1)
    assert (body.position[0] < 2, body.height) == (True, 0.96)
    player.flying = True
    player.close()
    assert esper.component_for_entity(entity, Body) is body
    assert (body.walk, body.height, body.gravity, body.careful) == ((0, 0, 0), 1.2, 20, True)
    again = FirstPerson(world, base, entity=entity, position=(0, 0, 5))
    assert (again.heading, again.flying, body.position) == (90, False, (0, 0, 5))
    world.close()
    assert again.closed


def test_a_plain_body_can_jump_onto_a_block_from_beside_it(make_world, base):
    world = make_world()
    world[0, 1:9, 0] = "brick"
    player = FirstPerson(world, base, entity=esper.create_entity(Body(world, (0.5, 0.7, 0))))
    player.press("forward")
    wait(0.2)
    player.press("jump")
    player.release("jump")
    wait(1)
    assert player.position[2] == 1


def test_an_entity_that_cannot_be_driven_is_refused_and_left_alone(make_world, base):
    world, other = make_world(), make_world()
    bare, foreign = esper.create_entity("bare"), esper.create_entity(Body(other, (0, 0, 0)))
    for entity, message in ((bare, "no Body"), (foreign, "no Body in this world"), (10**6, "does not exist")):
        with pytest.raises(ValueError, match=message):
            FirstPerson(world, base, entity=entity)
    with pytest.raises(TypeError, match="entity"):
        FirstPerson(world, base, entity=Body(world, (0, 0, 0)))
    assert not esper.get_component(PlayerState)
    with pytest.raises(UsageError, match="already has a FirstPerson"):
        FirstPerson(world, base, entity=FirstPerson(world, base).entity)
