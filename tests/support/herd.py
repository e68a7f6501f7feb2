"""Saved entities for tests: a component, and a plain model of a herd to compare a world with."""

from dataclasses import dataclass

import esper

from voxelecs import Body, Persistent


@dataclass
class Pig:
    name: str
    hunger: float = 0.0


def pigs():
    """The loaded pigs, by name."""
    found = [(pig.name, entity) for entity, pig in esper.get_component(Pig) if esper.entity_exists(entity)]
    assert len(dict(found)) == len(found), "a pig is doubled"
    return dict(found)


def place_of(entity):
    return (esper.try_component(entity, Body) or esper.component_for_entity(entity, Persistent)).position


class Herd:
    """Spawns, moves, changes and deletes pigs, and remembers what each should be. Their bodies float."""

    def __init__(self):
        self.expected = {}  # by name: (id, place, hunger, whether always loaded)
        self.count = 0

    def open(self, world):
        self.world, self.known = world, set()  # the names that the game has made or been told of
        world.persist(Pig)
        world.entities.on_loaded.connect(self._loaded)
        world.entities.on_unloading.connect(lambda entity: self.known.remove(self._name(entity)))

    def _name(self, entity):
        return esper.component_for_entity(entity, Pig).name

    def _loaded(self, entity):
        assert self._name(entity) not in self.known
        self.known.add(self._name(entity))

    def act(self, rng, place):
        loaded = {name: entity for name, entity in sorted(pigs().items()) if name in self.known}
        action = rng.choice(["spawn", "spawn", "move", "move", "move", "feed", "keep", "delete", "release"])
        if action == "spawn" or not loaded:
            self.count += 1
            name, has_body = f"pig {self.count}", rng.random() < 0.6
            parts = [Body(self.world, place, gravity=0), Persistent()] if has_body else [Persistent(place)]
            entity = esper.create_entity(*parts, Pig(name))
            self.known.add(name)
        else:
            name, entity = rng.choice(list(loaded.items()))
        marker, pig = esper.try_components(entity, Persistent, Pig)
        if action == "move":
            (esper.try_component(entity, Body) or marker).position = place
        elif action == "feed":
            pig.hunger = rng.choice([0.0, 1.0, 2.0])
        elif action == "keep":
            marker.always_loaded = not marker.always_loaded
        self.expected[name] = marker.id, place_of(entity), pig.hunger, marker.always_loaded
        if action in ("delete", "release"):
            del self.expected[name]
            self.known.remove(name)
            if action == "delete":
                esper.delete_entity(entity, immediate=rng.random() < 0.5)
            else:
                for component in esper.components_for_entity(entity):
                    esper.remove_component(entity, type(component))

    def check(self):
        """Each loaded pig is there once, and as it was left. Those that are always loaded are all there."""
        loaded = pigs()
        for name, entity in loaded.items():
            marker, pig = esper.try_components(entity, Persistent, Pig)
            assert (marker.id, place_of(entity), pig.hunger, marker.always_loaded) == self.expected.get(name)
            assert self.world.entities.get(marker.id) == entity
        assert {name for name, (*_, always) in self.expected.items() if always} <= loaded.keys()
        assert self.known <= loaded.keys()

    def check_all_return(self):
        """Loads the place of every pig."""
        world = self.world
        viewers = [world.add_viewer(self.inside(each[1]), 0, meshes=False) for each in self.expected.values()]
        world.settle(60)
        self.check()
        assert pigs().keys() == self.expected.keys() == self.known
        for viewer in viewers:
            viewer.remove()

    def check_all_leave(self):
        """For a settled world that has lost its viewers."""
        assert pigs().keys() == {name for name, (*_, always) in self.expected.items() if always}

    def inside(self, place):
        lo, hi = self.world.bounds or (place, [part + 1 for part in place])
        return [min(max(part, low), high - 1) for part, low, high in zip(place, lo, hi, strict=True)]
