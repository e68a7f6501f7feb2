"""`ComponentWatch`: which entities have gained or lost a component, at no cost for those that have not.

esper tells nobody of changes, and its queries look at every entity again after any change. But it keeps a set
of the entities that have each class of component, and calls `add` or `discard` on it for every change. So
that set is replaced by one that notes the calls. Every use of esper's internals for that is in this file.
"""

from __future__ import annotations

import weakref
from collections.abc import Collection
from typing import Any

import esper


class _WatchedSet(set[int]):
    watches: tuple[weakref.ref[ComponentWatch], ...] = ()

    def add(self, entity: int) -> None:
        self._note(entity)
        super().add(entity)

    def discard(self, entity: object) -> None:
        self._note(entity)
        super().discard(entity)

    def _note(self, entity: Any) -> None:
        for reference in self.watches:
            if (watch := reference()) is not None:
                watch.touched.add(entity)

    def __reduce__(self) -> tuple[Any, ...]:
        return set, (list(self),)


class ComponentWatch:
    """Watches one class of component. Ask it only while one and the same esper context is current.

    Attributes:
        touched: The entities to look at again. Whoever has done so clears it.
    """

    def __init__(self, kind: type) -> None:
        self._kind = kind
        self._watched: _WatchedSet | None = None
        self.touched: set[int] = set()

    def update(self, known: Collection[int]) -> None:
        """Complete `touched`, given the entities that had the component when it was last cleared."""
        sets, dead = esper._components, esper._dead_entities  # noqa: SLF001
        having = sets.get(self._kind)
        if having is not self._watched:  # esper drops a set when it is empty, and in `clear_database`
            self.touched.update(known, having or ())
            if having is not None:
                having = sets[self._kind] = having if isinstance(having, _WatchedSet) else _WatchedSet(having)
                having.watches = (*(each for each in having.watches if each() is not None), weakref.ref(self))
            self._watched = having
        # A deferred delete stays in esper until the game next calls esper.process(), which may be never.
        if dead:
            self.touched.update(
                filter(known.__contains__, dead) if len(dead) < len(known) else dead.intersection(known)
            )
