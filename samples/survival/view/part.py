"""`Part`: the base of everything that shows the game or takes input."""

from __future__ import annotations

from typing import Any

from direct.showbase.DirectObject import DirectObject
from direct.showbase.ShowBase import ShowBase
from panda3d.core import NodePath

from voxelecs import FirstPerson, Resource
from voxelecs.samples.survival.game import Survival


class Part(Resource):
    """Has `update` called in each frame. Its task, its events and its nodes go when the world closes."""

    sort = 49  # like the world's own task, which came first: so after the tick, and before the drawing

    def __init__(self, base: ShowBase, game: Survival, player: FirstPerson) -> None:
        super().__init__(game.world)
        self.base, self.game, self.player = base, game, player
        self.events = DirectObject()
        self._roots: list[NodePath[Any]] = []
        self._task = base.task_mgr.add(self._frame, type(self).__name__, sort=self.sort, priority=-1)

    def new_root(self, parent: NodePath[Any]) -> NodePath[Any]:
        self._roots.append(parent.attach_new_node(type(self).__name__))
        return self._roots[-1]

    def update(self, dt: float) -> None:
        raise NotImplementedError

    def close(self) -> None:
        super().close()
        self.events.ignore_all()
        self._task.remove()
        for root in self._roots:
            root.remove_node()

    def _frame(self, task: Any) -> Any:
        self.update(self.base.clock.dt)
        return task.cont
