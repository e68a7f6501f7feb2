"""Replicated entities, and the players' own movement."""

import math
import random
import weakref
from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from types import SimpleNamespace

import esper
import numpy as np
import pytest
from msgspec import msgpack
from panda3d.core import NodePath

from tests.support.network import Game
from voxelecs import Body, FirstPerson, Flat, Persistent, PlayerState, UsageError, VoxelWorld, net
from voxelecs.features.net import link
from voxelecs.features.net.entities import receiver, sweeps, table
from voxelecs.features.net.entities.interest import Interest
from voxelecs.features.net.entities.messages import MOTION, Change, Entities, Move, State
from voxelecs.features.net.entities.track import Track
from voxelecs.net import Remote, Replicated

FRAME = 1 / 60
ACTIONS = "make", "delete", "move", "move", "name", "strip", "pause"


@dataclass
class Pig:
    name: str
    meals: list[str] = field(default_factory=list)


@dataclass
class Health:
    points: int = 10


@pytest.fixture
def game():
    game = Game(limits=net.Limits(entity_distance=12))
    game.server.replicate(Pig)
    return game


def join(game, at=(0, 0, 0), **options):
    client = game.join(at, **options)
    client.replicate(Pig)
    return client


def seen(client, kind=Pig):
    return [each for entity, _ in client.entities if (each := esper.try_component(entity, kind))]


def names(client):
    return sorted(pig.name for pig in seen(client))


def only(client):
    ((_, remote),) = client.entities
    return remote


def reports(game):
    return [str(event.error) for event in game.errors]


class Delay:
    """Holds what goes to one end of a link for 150 ms and some jitter. Call `tick` in each frame."""

    def __init__(self, end, seed):
        self.end, self.random, self.due, self.now = end, random.Random(seed), deque(), 0
        end.paused = True

    def tick(self):
        self.now += FRAME
        while len(self.due) < self.end.in_transit:
            self.due.append(self.now + 0.15 + self.random.uniform(0, 0.04))
        while self.due and self.due[0] <= self.now:
            self.due.popleft()
            self.end.deliver(1)


def test_changes_additions_removals_and_deletion_arrive(game):
    client, events = join(game), []
    for each in (game.server, client):
        each.replicate(Health)
    for name in ("on_appear", "on_change", "on_disappear"):
        getattr(client.entities, name).connect(
            lambda entity, name=name: events.append((name, esper.component_for_entity(entity, Pig).name))
        )
    pig = Pig("Rosa")
    entity = esper.create_entity(Replicated((1, 2, 3), heading=-90), pig, "not registered")
    game.tick(2)
    remote = only(client)
    assert (remote.position, remote.heading, remote.name, remote.world) == (
        (1, 2, 3),
        270,
        None,
        client.world,
    )
    assert seen(client) == [pig]
    assert not seen(client, str)
    assert game.server.entities.get(remote.id) == entity
    assert game.server.entities.id_of(entity) == remote.id

    pig.meals.append("turnip")
    game.tick(2)
    assert seen(client) == [Pig("Rosa", ["turnip"])]
    esper.add_component(entity, Health(3))
    game.tick(2)
    assert seen(client, Health) == [Health(3)]
    esper.remove_component(entity, Health)
    game.tick(2)
    assert not seen(client, Health)
    copy = client.entities.get(remote.id)
    esper.delete_entity(entity)  # deferred, and nothing calls esper.process
    game.tick(2)
    assert not esper.entity_exists(copy)
    assert game.server.entities.get(remote.id) is None
    assert [name for name, _ in events] == ["on_appear", *["on_change"] * 3, "on_disappear"]
    assert not game.errors


def test_entering_and_leaving_range_have_different_distances(game):
    client, marker = join(game), Replicated((30, 0, 0))
    esper.create_entity(marker, Pig("Rosa"))
    esper.create_entity(Replicated(), Pig("everywhere"))
    for x, is_seen in ((13, False), (11.5, True), (15, True), (19, True), (21, False), (18, False)):
        marker.position = x, 0, 0
        game.tick(12)
        assert names(client) == ["Rosa"] * is_seen + ["everywhere"], x
    client.viewer.position = 10, 0, 0
    game.tick(8)
    assert names(client) == ["Rosa", "everywhere"]


def test_nothing_is_sent_for_what_rests_or_is_far_away(game):
    peer, far = game.raw(), Replicated((500, 0, 0))
    game.server.players[0].viewers.append(game.world.add_viewer((0, 0, 0), 16, meshes=False))
    esper.create_entity(Replicated((1, 0, 0)), Pig("near"))
    esper.create_entity(far, pig := Pig("far"))
    game.tick(10)
    before = peer.received(Entities)
    assert sum(len(message.states) for message in before) == 2  # with the player's own
    for step in range(20):
        far.position, pig.name = (500 + step, 0, 0), str(step)
        game.tick()
    assert peer.received(Entities) == before


def test_a_congested_link_gets_only_the_latest_state(game, monkeypatch):
    client, marker, pig = join(game), Replicated((0, 0, 0)), Pig("0")
    esper.create_entity(marker, pig)
    game.tick(2)
    monkeypatch.setattr(link, "_CONGESTED", 0)
    client.end.paused = True
    for step in range(1, 41):
        marker.position, pig.name = (step / 4, 0, 0), str(step)
        game.tick()
    assert client.end.in_transit <= 2
    client.end.paused = False
    game.tick(15)
    assert (only(client).position, names(client)) == ((10, 0, 0), ["40"])


def test_a_full_client_gets_players_and_then_the_nearest():
    game = Game(limits=net.Limits(entities_per_client=4))
    game.server.replicate(Pig)
    pigs = {x: esper.create_entity(Replicated((x, 0, 0)), Pig(str(x))) for x in (9, 1, 7, 3, 5)}
    join(game, (0, 14, 0))
    client = join(game)
    game.tick(12)
    assert len(client.entities.players) == 1
    assert len(names(client)) == 2  # its own entity counts too
    assert "1" in names(client)
    for x in (1, 3, 5):
        esper.delete_entity(pigs[x], immediate=True)
    game.tick(8)
    assert names(client) == ["7", "9"]


def test_resting_entities_have_their_turn_when_there_are_too_many_for_one_sweep(game, monkeypatch):
    monkeypatch.setattr(sweeps, "_MAX_RESTING", 10)
    client, pigs = join(game), [Pig("old") for _ in range(70)]
    for pig in pigs:
        esper.create_entity(Replicated((1, 0, 0)), pig)
    game.tick(6, dt=1)
    for pig in pigs:
        pig.name = "new"
    game.tick(2)
    assert 0 < names(client).count("new") <= 20
    game.tick(8)
    assert names(client) == ["new"] * 70


def test_a_saved_entity_unloads_and_returns_with_its_id(game):
    game.world.persist(Pig)
    client, saved = join(game), Persistent((1, 1, 1))
    esper.create_entity(saved, Replicated(heading=45), Pig("Rosa"))
    game.tick(2)
    assert only(client).id == saved.id
    client.viewer.position = 900, 0, 0
    game.settle(client)
    game.until(lambda: game.world.entities.get(saved.id) is None)
    game.tick(6)
    assert not names(client)
    client.viewer.position = 0, 0, 0
    game.settle(client)
    game.tick(8)
    remote = only(client)
    assert (remote.id, remote.position, remote.heading, names(client)) == (saved.id, (1, 1, 1), 45, ["Rosa"])


def test_a_game_with_no_server_keeps_a_saved_marker(tmp_path):
    for heading in (None, 45, 90):
        with VoxelWorld(Flat(), chunk_size=16, path=tmp_path / "world.db") as world:
            if heading is None:
                esper.create_entity(Persistent(), Replicated((1, 2, 3), heading=45, world=world))
                continue
            world.settle()
            ((_, marker),) = esper.get_component(Replicated)
            assert (marker.position, marker.heading, marker.world) == ((1, 2, 3), heading, None)
            marker.heading = 90


def test_a_game_that_starts_late_misses_nothing(game):
    game.server.replicate(Health, "health")
    esper.create_entity(Replicated((0, 0, 0)), Pig("Rosa"), health := Health())
    client, appeared = join(game), []
    game.tick(8)
    assert names(client) == ["Rosa"]
    assert not game.errors
    health.points = 4
    game.tick(8, dt=1)
    assert len(game.errors) == 1
    assert "'health'" in reports(game)[0]
    client.replicate(Health, "health")
    client.entities.on_appear.connect(appeared.append)
    assert seen(client, Health) == [Health(4)]
    game.tick(2)
    assert appeared == [client.entities.get(only(client).id)]


@pytest.mark.parametrize("wrong", [7, object(), "x" * 20_000], ids=["type", "object", "size"])
def test_a_wrong_value_is_reported_once_and_the_last_good_one_stays(game, wrong):
    client, pig = join(game), Pig("Rosa")
    esper.create_entity(Replicated((0, 0, 0)), pig)
    game.tick(2)
    pig.name = wrong
    game.tick(4)
    assert names(client) == ["Rosa"]
    assert len(game.errors) == 1
    assert "Pig was not sent" in reports(game)[0]
    pig.name = "Bean"
    game.tick(2)
    assert names(client) == ["Bean"]


def test_misuse_is_refused(game):
    for kind, name, error in (
        (int, None, TypeError),
        (Replicated, None, ValueError),
        (Pig, "Hog", ValueError),
        (Health, "Pig", ValueError),
        (Health, "", ValueError),
    ):
        with pytest.raises(error):
            game.server.replicate(kind, name)
    with pytest.raises(ValueError, match="private=False"):
        game.server.replicate(Pig, private=True)
    with pytest.raises(ValueError, match="position"):
        Replicated((0, math.nan, 0))
    with pytest.raises(TypeError, match="target"):
        join(game).follow(3)
    game.server.check_login = lambda player: player.teleport((0, 0, 0))
    assert game.connect().exception(10) is not None
    assert isinstance(game.errors[0].error, UsageError)


def test_servers_in_one_context_send_only_their_own(game):
    other = Game()
    other.server.replicate(Pig)
    first, second = join(game), join(other)
    esper.create_entity(Replicated((0, 0, 0)), Pig("of the oldest"))
    esper.create_entity(marker := Replicated((0, 0, 0), world=other.world), Pig("named"))
    esper.create_entity(Persistent((0, 0, 0), world=other.world), Replicated(), Pig("saved"))
    esper.create_entity(Replicated((0, 0, 0), world=VoxelWorld(Flat(), pool=game.pool)), Pig("not served"))
    game.tick(8)
    assert (names(first), names(second)) == (["of the oldest"], ["named", "saved"])
    assert not first.entities.players
    marker.world = game.world
    game.tick(8)
    assert (names(first), names(second)) == (["named", "of the oldest"], ["saved"])


def test_players_see_each_other_and_their_own_components(game):
    game.server.replicate(Health, private=True)

    @game.server.on_join.connect
    def equip(player):
        esper.add_component(player.entity, Health(player.id))
        esper.add_component(player.entity, Pig(player.name))

    ann, bob = join(game, name="Ann"), join(game, (3, 0, 0), name="Bob")
    for client in (ann, bob):
        client.replicate(Health)
    game.tick(12)
    ((_, remote),) = ann.entities.players
    assert (remote.name, remote.id, remote.position) == ("Bob", bob.id, (3, 0, 0))
    assert (names(ann), names(bob)) == (["Bob"], ["Ann"])
    player = game.server.players[1]
    assert esper.component_for_entity(player.entity, net.Player) is player
    esper.component_for_entity(player.entity, Health).points = 99
    game.tick(2)
    assert esper.component_for_entity(bob.entity, Health) == Health(99)
    assert esper.component_for_entity(ann.entity, Health) == Health(ann.id)
    assert not seen(ann, Health)
    bob.close()
    game.tick(3)
    assert not ann.entities.players
    assert not esper.entity_exists(player.entity)


def test_the_end_of_a_connection_deletes_the_copies_and_a_reconnect_brings_them_back(game):
    esper.create_entity(Replicated((0, 0, 0)), Pig("Rosa"))
    client, gone = join(game), []
    client.entities.on_disappear.connect(gone.append)
    game.tick(6)
    own, copy = client.entity, client.entities.get(only(client).id)
    client.end.cut()
    game.tick(2)
    assert gone == [copy]
    assert client.entity is None
    assert not esper.get_component(Remote)
    assert not esper.entity_exists(own)
    game.finish(client.reconnect())
    game.tick(8)
    assert names(client) == ["Rosa"]


@pytest.mark.parametrize("signal", ["on_appear", "on_change", "on_disappear"])
def test_a_handler_may_close_the_client(game, signal):
    client, pigs = join(game), [Pig("a"), Pig("b")]
    getattr(client.entities, signal).connect(lambda _: client.close())
    entities = [esper.create_entity(Replicated((0, 0, 0)), pig) for pig in pigs]
    game.tick(2)
    pigs[0].name = pigs[1].name = "c"
    game.tick(2)
    for entity in entities:
        esper.delete_entity(entity, immediate=True)
    game.tick(2)
    assert client.world.closed
    assert not esper.get_component(Remote)
    assert not game.errors


def test_a_copy_that_the_game_deletes_stays_deleted(game):
    client, pig = join(game), Pig("Rosa")
    esper.create_entity(Replicated((0, 0, 0)), pig)
    game.tick(2)
    esper.delete_entity(client.entities.get(only(client).id), immediate=True)
    pig.name = "Bean"
    game.tick(2)
    assert client.connected
    assert not list(client.entities)


@pytest.mark.parametrize("immediate", [False, True])
def test_on_leave_may_delete_the_players_entity(game, immediate):
    game.server.on_leave.connect(lambda player: esper.delete_entity(player.entity, immediate))
    ann, bob = join(game), join(game)
    game.server.players[1].kick()
    esper.clear_dead_entities()
    game.tick(2)
    assert (bob.connected, ann.entities.players, game.errors) == (False, [], [])


def test_a_component_that_comes_and_goes_between_two_sweeps_is_not_sent(game):
    client, entity = join(game), esper.create_entity(Replicated((0, 0, 0)), Pig("Rosa"))
    game.server.replicate(Health)
    game.tick(2)
    esper.add_component(entity, Health())
    game.server.entities.id_of(entity)
    esper.remove_component(entity, Health)
    game.tick(8)
    client.replicate(Health)
    assert (names(client), seen(client, Health)) == (["Rosa"], [])


def test_the_first_and_last_component_of_a_class_cost_no_look_at_other_entities(game, monkeypatch):
    game.server.replicate(Health)
    first, *_ = [esper.create_entity(Replicated((0, 0, 0))) for _ in range(20)]
    game.tick(2)
    refresh, refreshed = table.EntityTable.refresh, []
    monkeypatch.setattr(
        table.EntityTable, "refresh", lambda *given: refreshed.append(given[1]) or refresh(*given)
    )
    esper.add_component(first, Health())
    game.tick(2)
    esper.remove_component(first, Health)
    game.tick(2)
    assert refreshed == [first, first]


def test_an_entity_that_names_no_world_passes_to_the_next_server(game):
    esper.create_entity(marker := Replicated(), Pig("Rosa"))
    game.tick(2)
    game.world.close()
    other = Game()
    other.server.replicate(Pig)
    client = join(other)
    other.tick(8)
    assert (names(client), marker.world) == (["Rosa"], None)


def test_a_closed_server_knows_no_entity_and_watches_none(game):
    known = game.server.entities.id_of(entity := esper.create_entity(Replicated(), Pig("Rosa")))
    game.tick(2)
    watches = list(map(weakref.ref, game.server._end.entities.table._watches.values()))
    game.server.close()
    assert game.server.entities.id_of(esper.create_entity(Replicated())) is None
    assert game.server.entities.id_of(entity) is game.server.entities.get(known) is None
    assert not any(watch() for watch in watches)


@pytest.mark.parametrize("method", ["update", "_search"])
def test_a_player_that_is_marked_anew_in_the_middle_of_a_round_has_one_entity(game, monkeypatch, method):
    client, original = join(game), getattr(Interest, method)
    (player,) = game.server.players
    esper.add_component(player.entity, Pig("Ann"))
    esper.create_entity(moving := Replicated((500, 0, 0)))
    game.tick(12)

    def mark_first(interest, *arguments, may_search=True):
        """As the game could, between two ticks."""
        if may_search:
            monkeypatch.undo()
            esper.add_component(player.entity, Replicated(player.position))
            game.server.entities.id_of(player.entity)
        return original(interest, *arguments, *[may_search] * (method == "update"))

    monkeypatch.setattr(Interest, method, mark_first)
    moving.position = 501, 0, 0
    game.tick(12)
    assert (client.reason, list(client.entities)) == (None, [])
    assert esper.component_for_entity(client.entity, Pig) == Pig("Ann")


@pytest.mark.parametrize("name", [7, None, "x" * 2000, "\ud800"], ids=["7", "None", "long", "not Unicode"])
def test_a_name_that_cannot_be_sent_refuses_its_player_alone(game, name):
    ann = join(game)
    game.server.check_login = lambda player: setattr(player, "name", name)
    joining = game.connect()
    game.until(joining.done)
    game.tick(8)
    assert ann.connected
    assert isinstance(joining.exception(), net.NetworkError)
    assert ["player.name" in report for report in reports(game)] == [True]


# Motion


def assert_smooth(xs, speed):
    """It rests, moves at about one speed with no stall, and rests again."""
    speeds = np.diff(xs) / FRAME
    moving = np.flatnonzero(speeds)
    assert moving[0] > 5
    assert moving[-1] < len(speeds) - 5
    assert speeds.min() >= 0
    assert speeds.max() < 1.1 * speed
    assert speeds[moving[0] + 5 : moving[-1] - 5].min() > 0.9 * speed


def test_another_player_moves_smoothly_through_two_slow_links(game):
    ann, bob = join(game), join(game)
    bob.follow(feet := SimpleNamespace(position=(0, 0, 0), heading=350))
    game.tick(60)
    delays, remote, xs, turns = [Delay(bob.end.peer, 1), Delay(ann.end, 2)], only(ann), [], []
    for frame in range(170):
        walked = min(max(frame, 0), 120)
        feet.position, feet.heading = (walked * 4 * FRAME, 0, 0), 350 + walked / 6
        game.tick(dt=FRAME)
        for delay in delays:
            delay.tick()
        xs.append(remote.position[0])
        turns.append((remote.heading + 180) % 360 - 180)
        if frame == 90:
            assert remote.velocity == pytest.approx((4, 0, 0), rel=0.03)
    assert_smooth(xs, 4)
    assert all(-10 <= a <= b <= 10 for a, b in pairwise(turns))  # the short way round
    assert (remote.position, remote.velocity) == (feet.position, (0, 0, 0))


def test_a_body_moves_smoothly_when_ticks_and_steps_do_not_match(game):
    client = join(game)
    body = Body(game.world, (-5, 0, 4), gravity=0, velocity=(5, 0, 0))
    esper.create_entity(body, Replicated((9, 9, 9)))
    game.tick(40, dt=0.021)
    for _ in range(40):
        game.tick(dt=0.021)
        assert only(client).velocity == pytest.approx((5, 0, 0), rel=0.03)
    assert 0.05 < (body.position[0] - only(client).position[0]) / 5 < 0.25


@pytest.mark.parametrize(("target", "snaps"), [(10, False), (1, True)])
def test_a_teleport_does_not_glide(game, target, snaps):
    client, marker = join(game), Replicated((0, 0, 0))
    esper.create_entity(marker)
    game.tick(4)
    marker.position = target, 0, 0
    if snaps:
        marker.snap()
    places = set()
    for _ in range(25):
        game.tick(dt=FRAME)
        places.add((only(client).position[0], only(client).velocity))
    assert places == {(0, (0, 0, 0)), (target, (0, 0, 0))}


def test_a_track_recovers_from_a_stall_and_from_a_clock_that_wraps():
    start = 2**32 - 1000
    track, xs = Track(0.0, start, (0, 0, 0), 0, 0), []
    updates = deque((i * 0.05 if not 40 < i < 80 else 4.0, i) for i in range(1, 400))
    for frame in range(19 * 60):
        while updates[0][0] <= frame * FRAME:
            _, i = updates.popleft()
            track.add(frame * FRAME, (start + 50 * i) % 2**32, min(50 * i, 65535), (i * 0.05, 0, 0), 0, 0)
        xs.append(track.pose(frame * FRAME)[0][0])
    assert np.diff(xs).min() >= 0
    assert 4.1 - xs[246] < 0.55
    assert (len(xs) - 1) * FRAME - xs[-1] < 0.12


def test_a_node_follows_its_remote(game):
    client, marker, parent = join(game), Replicated((1, 2, 3), heading=30), NodePath("scene")
    entity = esper.create_entity(marker)
    game.tick(2)
    remote = only(client)
    node = remote.node = parent.attach_new_node("pig")
    marker.position = 2, 2, 3
    game.tick(8)
    assert (*node.get_pos(), node.get_h()) == pytest.approx((2, 2, 3, 30))
    esper.delete_entity(entity, immediate=True)
    game.tick(2)
    assert not node.has_parent()
    remote.node = late = parent.attach_new_node("loaded too late")
    assert (late.has_parent(), remote.node) == (False, None)


def test_a_client_reports_its_viewer_then_its_player_then_what_it_is_told(game):
    client, moves = join(game, (1, 1, 1)), []
    (player,) = game.server.players
    game.server.check_move = lambda player, position: moves.append(position)
    game.tick(4)
    assert player.position == (1, 1, 1)
    moves.clear()
    body, state = Body(client.world, (2, 2, 0)), PlayerState(heading=90)
    esper.create_entity(body, state)  # as a FirstPerson does
    game.tick(10)
    assert (moves, player.heading) == ([(2, 2, 0)], 90)
    player.teleport((5, 5, 0), heading=180)
    game.tick(2)
    assert (body.position, state.heading) == ((5, 5, 0), 180)
    client.follow(node := NodePath("camera"))
    node.set_pos_hpr((7, 0, 0), (45, 0, 0))
    game.tick(2)
    assert (*player.position, player.heading) == pytest.approx((7, 0, 0, 45))
    player.teleport((8, 1, 0))
    game.tick(2)
    assert node.get_pos() == (8, 1, 0)


def test_a_refused_move_puts_the_client_back(game):
    client, told = join(game), []
    client.on_teleport.connect(told.append)
    game.tick(2)
    game.server.check_move = lambda player, position: position[0] < 5
    for x in (2, 9):
        client.viewer.position = x, 0, 0
        game.tick(3)
    assert client.viewer.position == game.server.players[0].position == (2, 0, 0)
    assert told == [(2, 0, 0)]


def test_a_teleport_outlasts_the_moves_that_were_under_way(game):
    client = join(game)
    (player,) = game.server.players
    client.end.paused = True
    player.teleport((0, 9, 0))
    for x in range(4):
        client.viewer.position = x, 0, 0
        game.tick()
        assert player.position == (0, 9, 0)
    client.end.paused = False
    game.tick(2)
    assert client.viewer.position == player.position == (0, 9, 0)
    client.viewer.position = 1, 9, 0
    game.tick(2)
    assert player.position == (1, 9, 0)


def test_a_teleport_waits_for_something_to_move(game):
    game.server.on_join.connect(lambda player: player.teleport((4, 4, 4)))
    client = game.finish(game.connect())
    game.tick(3)
    viewer = client.world.add_viewer((0, 0, 0), 0, meshes=False)
    game.tick(2)
    assert viewer.position == game.server.players[0].position == (4, 4, 4)


# Bad peers


@pytest.mark.parametrize(
    "move", [Move(1, 0, 0, 0, False, (0, 0, 0)), Move(0, 0, 0, 0, False, (math.nan, 0, 0))]
)
def test_a_bad_move_drops_its_client(game, move):
    peer = game.raw()
    peer.send(move)
    game.tick()
    assert peer.connection.ended
    assert not esper.get_component(Replicated)


def state(key, x=0.0, is_own=False, **components):
    return State(1000 + key, None, is_own, MOTION.pack(key, 0, 0, 0, 0, x, 0, 0), components)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (Entities([77], [], [], b""), "never sent"),
        (Entities([], [], [Change(77, {})], b""), "never sent"),
        (Entities([], [], [], b"abc"), "cut short"),
        (Entities([], [state(70, math.inf)], [], b""), "out of range"),
        (Entities([], [state(70, is_own=True)], [], b""), "second entity"),
        (Entities([], [state(70, Pig=msgpack.encode({"name": 1}))], [], b""), "invalid Pig"),
        (Entities([], [state(70 + each) for each in range(9)], [], b""), "8 entities"),
        (Entities([], [state(70, Big=bytes(600)), state(71, Big=bytes(600))], [], b""), "1,000 bytes"),
    ],
)
def test_a_client_leaves_a_server_that_sends_nonsense_or_too_much(game, monkeypatch, message, reason):
    monkeypatch.setattr(receiver, "MAX_ENTITIES", 8)
    monkeypatch.setattr(receiver, "MAX_BYTES", 1000)
    client = game.finish(game.connect())
    client.replicate(Pig)
    game.tick(2)
    game.server.players[0].link.send(message)
    game.tick()
    assert reason in client.reason
    assert not esper.get_component(Remote)


@pytest.mark.parametrize("seed", [0, *[pytest.param(each, marks=pytest.mark.slow) for each in range(1, 12)]])
def test_clients_end_up_equal_to_the_server_with_no_time_to_spare(seed, monkeypatch):
    """With a budget of 0, sweeps and rounds take many ticks, and the game changes things in their middle."""
    game, chance = Game(limits=net.Limits(entity_distance=12)), random.Random(seed)
    game.server.replicate(Pig)
    clients, entities = [join(game), join(game, (10, 0, 0))], []
    monkeypatch.setattr(link, "_CONGESTED", 0)
    game.world.budget_ms = 0
    for step in range(400):
        entity, place = chance.choice(entities or [None]), (chance.uniform(-25, 35), 0, 0)
        action = "make" if entity is None else chance.choice(ACTIONS)
        if action == "make" and len(entities) < 10:
            entities.append(esper.create_entity(Replicated(place), Pig(str(step))))
        elif action == "delete" and chance.random() < 0.3:
            entities.remove(entity)
            esper.delete_entity(entity, immediate=True)
        elif action == "move":
            esper.component_for_entity(entity, Replicated).position = place
        elif action == "name":
            esper.add_component(entity, Pig(str(step)))
            game.server.entities.id_of(entity)
        elif action == "strip":
            esper.try_remove_component(entity, Pig)
        elif action == "pause":
            chance.choice(clients).end.paused = chance.random() < 0.3
        game.tick()
    game.world.budget_ms = None
    for client in clients:
        client.end.paused = False
    game.tick(30)
    for client in clients:
        copies = {remote.id: (copy, remote) for copy, remote in client.entities if remote.name is None}
        for entity in entities:
            place = esper.component_for_entity(entity, Replicated).position
            distance = math.dist(place, client.viewer.position)
            if (found := copies.pop(game.server.entities.id_of(entity), None)) is None:
                assert distance > 12
            else:
                assert distance <= 20
                assert found[1].position == place
                assert esper.try_component(found[0], Pig) == esper.try_component(entity, Pig)
        assert not copies
    assert not game.errors


@pytest.mark.slow
def test_a_first_person_is_reported_and_teleported(game, base):
    client = join(game)
    (player,) = game.server.players
    walker = FirstPerson(client.world, base, position=(0.5, 0.5, 0))
    walker.heading = 90
    walker.press("forward")
    game.tick(30, dt=FRAME)
    walker.release("forward")
    game.tick(60, dt=FRAME)
    assert walker.position[0] < -1
    assert (*player.position, player.heading) == pytest.approx((*walker.position, 90), abs=1e-3)
    game.tick(60, dt=FRAME)
    before = client._end.link.bytes_sent
    game.tick(60, dt=FRAME)
    assert client._end.link.bytes_sent - before < 10  # it rests
    player.teleport((4, 4, 0), heading=10)
    game.tick(2, dt=FRAME)
    assert (walker.position, walker.heading, walker.eye[:2]) == ((4, 4, 0), 10, (4, 4))
