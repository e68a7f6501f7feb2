"""Render states that a node takes only while a certain camera draws it."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any

from panda3d.core import NodePath, RenderState

_KEY = "voxelecs-camera"
_numbers = itertools.count()
_users: Counter[NodePath[Any]] = Counter()  # of each camera; the last takes the key off it


class CameraStates:
    """One world's use of Panda3D's tag states.

    A camera has one tag state key. If the game has given it one, the nodes are tagged under that key too.
    """

    def __init__(self, render: NodePath[Any]) -> None:
        self._render = render
        self._prefix = f"{_KEY}-{next(_numbers)}-"
        self._keys = {_KEY}
        self._states: dict[NodePath[Any], dict[str, RenderState]] = {}

    def tag(self, node: NodePath[Any], name: str) -> None:
        """Makes a node take the states of this name."""
        for key in self._keys:
            if not node.has_tag(key) or node.get_tag(key).startswith(_KEY):
                node.set_tag(key, self._prefix + name)

    def untag(self, node: NodePath[Any]) -> None:
        for key in self._keys:
            if node.get_tag(key).startswith(self._prefix):
                node.clear_tag(key)

    def replace(self, states: dict[NodePath[Any], dict[str, RenderState]]) -> None:
        """Gives each camera its states by name, and takes all earlier ones away."""
        for camera, named in states.items():
            _users[camera] += 1
            if not camera.node().get_tag_state_key():
                camera.node().set_tag_state_key(_KEY)
            self._use_key(camera.node().get_tag_state_key())
            for name, state in named.items():
                camera.node().set_tag_state(self._prefix + name, state)
        for camera, named in self._states.items():
            for name in named.keys() - states.get(camera, {}).keys():
                camera.node().clear_tag_state(self._prefix + name)
            _users[camera] -= 1
            if not _users[camera]:
                del _users[camera]
                if camera.node().get_tag_state_key() == _KEY:
                    camera.node().set_tag_state_key("")
        self._states = states

    def _use_key(self, key: str) -> None:
        if key not in self._keys:
            self._keys.add(key)
            for node in self._render.find_all_matches(f"**/={_KEY}={self._prefix}*;+s"):
                self.tag(node, node.get_tag(_KEY).removeprefix(self._prefix))
