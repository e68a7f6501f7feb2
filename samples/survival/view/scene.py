"""`Scene`: gives nodes to the player, and to the animals and drops that are near."""

from __future__ import annotations

import math
from typing import Any

import esper
from direct.showbase.ShowBase import ShowBase
from panda3d.core import NodePath

from voxelecs import Body, FirstPerson, block_node
from voxelecs.samples.survival import animals, inventory
from voxelecs.samples.survival.components import Animal, Drop
from voxelecs.samples.survival.game import Survival
from voxelecs.samples.survival.view.figures import Figure
from voxelecs.samples.survival.view.part import Part

RADIUS = 72  # voxels
LIT_A_FRAME = 4  # the nodes take turns to look up their light


class Scene(Part):
    """An entity has a node while it is near, whether it was just made, has walked up or has been loaded."""

    def __init__(self, base: ShowBase, game: Survival, player: FirstPerson) -> None:
        super().__init__(base, game, player)
        self.root = self.new_root(base.render)
        self.shown: dict[int, tuple[Body, NodePath[Any], Figure | None]] = {}
        self._items: dict[str, NodePath[Any]] = {}
        self._figures = {kind: Figure(kind) for kind in animals.DROPS}  # made now, and not during play
        self._to_light: list[int] = []
        self.avatar = Figure("player")
        player.avatar = self.avatar.node
        self.held: str | None = None
        self.hand = self.new_root(base.camera)

    def update(self, dt: float) -> None:
        near = {
            entity
            for entity in self.world.entities_near(self.player.position, RADIUS)
            if esper.has_component(entity, Animal) or esper.has_component(entity, Drop)
        }
        for entity in self.shown.keys() - near:
            body, node, _ = self.shown.pop(entity)
            body.node = None
            node.remove_node()
        for entity in near - self.shown.keys():
            self._add(entity)
        for entity, (body, node, figure) in self.shown.items():
            if figure is None:
                age = esper.component_for_entity(entity, Drop).age
                node.set_h(60 * age)
                node.get_child(0).set_z(0.08 + 0.05 * math.sin(3 * age))
            else:
                animal = esper.component_for_entity(entity, Animal)
                node.set_h(animal.heading)
                figure.walk(body.velocity, dt)
                is_hurt = animal.fright > animals.FRIGHT - 0.3
                figure.trunk.set_color_scale((1, 0.3, 0.3, 1) if is_hurt else (1, 1, 1, 1))
        self._to_light = self._to_light or list(self.shown)
        for entity in self.shown.keys() & self._to_light[:LIT_A_FRAME]:
            self.world.light_model(self.shown[entity][1])
        del self._to_light[:LIT_A_FRAME]
        self._show_player(dt)

    def _add(self, entity: int) -> None:
        body, animal = esper.component_for_entity(entity, Body), esper.try_component(entity, Animal)
        figure = Figure(animal.kind) if animal else None
        node = figure.node if figure else NodePath("drop")
        if figure is None:
            self._item(esper.component_for_entity(entity, Drop).stack.item).copy_to(node)
        node.reparent_to(self.root)
        node.set_pos(*self.world.to_scene(body.position))
        self.world.light_model(node)
        body.node = node  # from now on the body moves it
        self.shown[entity] = body, node, figure

    def _item(self, item: str) -> NodePath[Any]:
        if item not in self._items:
            self._items[item] = block_node(item, self.world.blocks, floor=True)
            self._items[item].set_scale(0.5 if "item" in self.world.blocks.facts(item) else 0.27)
        return self._items[item]

    def _show_player(self, dt: float) -> None:
        """The held item is in the avatar's hand, or in first person at the bottom right of the view."""
        player, arm = self.player, self.avatar.limbs[0][0]
        if (held := inventory.held(self.game.inventory)) != self.held:
            self.held = held
            self.hand.get_children().detach()
            if held:
                self._item(held).copy_to(self.hand)
        self.avatar.walk(player.body.velocity, dt)
        self.avatar.trunk.set_sz((0.85 if player.crouching else 1) / 16)
        swing = math.sin(18 * self.base.clock.frame_time) - 1 if self.game.hands.mining else 0
        if swing:
            arm.set_p(110 + 30 * swing)
        if player.third_person:
            self.hand.reparent_to(arm)
            self.hand.set_pos_hpr_scale((0.5, 1, -10), (90, 0, -60), (14, 14, 14))
        else:  # small and close, so that it stays out of walls
            self.hand.reparent_to(self.base.camera)
            self.hand.set_pos_hpr_scale((0.17, 0.22, -0.15), (-50, 15 * swing, 0), (0.27, 0.27, 0.27))
        self.world.light_model(self.avatar.node if player.third_person else self.hand)
