"""`ComponentType`: a dataclass that is registered for saving, with its name and version."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec import Raw

from voxelecs.encoding.codec import DataclassCodec
from voxelecs.encoding.values import decoder_for, encode
from voxelecs.features.entities.records import SavedComponent

Migration = Callable[[dict[str, Any], int], dict[str, Any]]

_fields = decoder_for(dict[str, Any])


class ComponentType(DataclassCodec):
    """Main thread only. Raises `TypeError` if the class's annotations cannot be checked."""

    def __init__(self, kind: type, name: str, version: int, migrate: Migration | None) -> None:
        super().__init__(kind, "saved")
        self.name, self.version, self._migrate = name, version, migrate

    def restore(self, saved: SavedComponent) -> object:
        """Raises whatever the migration does, or a `ValueError` that says what does not fit."""
        version, fields = saved
        if version > self.version:
            raise ValueError(f"it was saved at version {version}, and is registered at {self.version}")
        if version < self.version and self._migrate is not None:
            migrated = self._migrate(_fields.decode(fields), version)
            if not isinstance(migrated, dict):
                raise ValueError(f"migrate must return a dict of the fields, not {migrated!r}")
            fields = Raw(encode(migrated))
        return self.decode(fields)
