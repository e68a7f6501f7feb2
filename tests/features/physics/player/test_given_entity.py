import esper
import pytest

from tests.support.bodies import wait
from voxelecs import Body, FirstPerson, Persistent, Planet, PlayerState, Shape, UsageError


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


@pytest.fixture
def resume(make_world, base, tmp_path):
    """Opens the save, and drives its player or a new one."""

    def resume(*generator, position=(0.5, 0.5, 0)):
        world = make_world(*generator, path=tmp_path / "save.db", at=position, distance=16)
        world.blocks.add("beam", shape=Shape.from_boxes([((0, 0, 0.5), (1, 1, 1))]))
        if saved := esper.get_component(PlayerState):
            return world, FirstPerson(world, base, entity=saved[0][0])
        player = FirstPerson(world, base, position=position)
        esper.add_component(player.entity, Persistent(always_loaded=True))
        return world, player

    return resume


@pytest.mark.parametrize("gravity", [20, (0, 0, -20)])
def test_a_player_who_quits_in_flight_comes_back_flying_and_can_land(resume, gravity):
    world, player = resume(position=(0, 0, 5))
    player.body.gravity, player.heading, player.pitch, player.third_person = gravity, 30, -10, True
    player.flying = True
    world.close()
    world, player = resume()
    wait(1)
    assert (player.flying, player.position) == (True, (0, 0, 5))
    assert (player.heading, player.pitch, player.third_person) == (30, -10, True)
    player.flying = False
    wait(1)
    assert (player.position[2], player.body.gravity, player.body.air_control) == (0, gravity, 3)


@pytest.mark.parametrize("closes_first", [False, True])
def test_a_player_who_quits_crouched_stands_up_once_there_is_room(resume, closes_first):
    world, player = resume()
    player.press("crouch")
    wait(0.1)
    world[0, 0, 1] = "beam"
    if closes_first:
        player.close()
    world.close()
    world, player = resume()
    wait(0.5)
    assert (player.crouching, player.position) == (True, (0.5, 0.5, 0))
    world[0, 0, 1] = "air"
    wait(0.1)
    assert (player.crouching, player.body.height, player.body.careful) == (False, 1.8, False)


def test_a_player_on_a_planet_comes_back_looking_the_same_way(resume):
    world, player = resume(Planet(40), position=(0, 0, 70))
    player.flying, player.heading = True, 25
    for player.position in ((0, 0, 70), (70, 0, 0), (0, 70, 0)):
        wait(0.1)
    direction = player.direction
    world.close()
    world, player = resume(Planet(40), position=(0, 70, 0))
    assert player.direction == pytest.approx(direction)
    wait(0.1)
    assert (player.body.up, player.direction) == ((0, 1, 0), pytest.approx(direction))
