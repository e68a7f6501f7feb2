"""`PieceSimulation`: a world's loaded pieces, and all that the tick does for them."""

from __future__ import annotations

import itertools
from typing import Any

import esper
import numpy as np
from panda3d.core import TransformState

import voxelecs
from voxelecs import (
    ChunkBatch,
    Colliders,
    EntityError,
    FormatError,
    Mesh,
    Model,
    Persistent,
    Piece,
    RawVoxels,
    Resource,
    ScenePresenter,
    Signal,
)
from voxelecs.blocks.structure import split_liquids
from voxelecs.checks import Point, Voxel
from voxelecs.features.debris.contents import Contents, contents_at, contents_of, new_piece
from voxelecs.features.debris.landing import REACH, Landing, find_site
from voxelecs.features.debris.look import Look
from voxelecs.features.debris.meshes import cut_out
from voxelecs.features.debris.motion import REST_SECONDS, Motion
from voxelecs.features.debris.rigid import Hull, Placement, Shape
from voxelecs.features.debris.swaps import PendingSwap
from voxelecs.interrupts import uninterrupted
from voxelecs.meshing.lighting.flood import light_whole_chunk

SAVED_NAME = "voxelecs.Piece"
LOST_DISTANCE = 128  # voxels beyond the bounds; a piece that was thrown less far may yet fall back in


class PieceSimulation(Resource):
    """Main thread only, in the world's esper context. `Debris` checks the arguments.

    Attributes:
        motions: By piece, oldest first.
    """

    def __init__(self, colliders: Colliders, density: float, friction: float, mask: Any) -> None:
        world = colliders.world
        world.persist(Piece, SAVED_NAME)
        self._voxels, self._presenter = world.resource(RawVoxels), world.resource(ScenePresenter)
        world.query.warm_up("islands")
        if self._presenter.is_attached:
            light_whole_chunk.warm_up()  # now, and not in a tick
        super().__init__(world)
        self.colliders, self._density, self._surface = colliders, density, (friction, mask)
        self.solidify_after: float | None = None
        self.force = False
        self.on_started: Signal[Piece] = Signal(self.call)
        self.on_solidified: Signal[Landing] = Signal(self.call)
        self.on_lost: Signal[Piece] = Signal(self.call)
        self.motions: dict[Piece, Motion] = {}
        self._frame = self._presenter.frame
        self._matrix, self._placement = self._frame.matrix(), Placement.of(self._frame)
        self._was_attached = self._presenter.is_attached
        # What waits for a step, each in its order:
        self._loaded: dict[Piece, Persistent] = {}  # with no motion yet
        self._restored: dict[Motion, None] = {}  # they start together, since one may lie on another
        self._appearing: dict[Motion, None] = {}  # until their chunks no longer draw them
        self._to_mesh: dict[Motion, None] = {}
        self._to_relight: dict[Motion, None] = {}
        self._to_solidify: dict[Motion, None] = {}
        self._landed: list[Look] = []  # until their chunks draw them
        self.connect(world.entities.on_loaded, self._adopt)
        self.connect(world.entities.on_unloading, self._read_entity)
        self.connect(world.changes.saving, lambda _: self._read_all())
        self.connect(world.changes.shown, self._shown)
        self.connect(world.changes.touched, self._touched)
        self.connect(world.changes.activated, self._touched)
        self.connect(world.changes.redefined, lambda _: self._mesh_all())
        self.connect(world.on_rebase, lambda _: self.follow_frame())
        self.connect(colliders.on_closing, lambda _: self.close())
        self.require_system(voxelecs.DebrisSystem)
        for entity, _ in esper.get_component(Piece):
            self._adopt(entity)

    @property
    def busy(self) -> bool:
        """Motion is no work, or a world would not settle until the game had stepped its physics."""
        waits = self._loaded or self._restored or self._appearing or self._to_mesh or self._landed
        return bool(waits or self._to_relight) and self.require_system(voxelecs.DebrisSystem)

    @property
    def has_work(self) -> bool:
        return bool(self.motions or self._loaded or self._landed)

    @uninterrupted
    def close(self) -> None:
        if not self.closed:
            self._read_all()
            for motion in self.motions.values():
                motion.stop()
                motion.look.close()
            for look in self._landed:
                look.close()
            self.motions, self._landed, self._loaded = {}, [], {}
            for queue in self._queues():
                queue.clear()
            super().close()

    # Calls of the game

    @uninterrupted
    def detach(self, islands: list[Model], velocity: Point, spin: Point) -> list[Piece]:
        """Make pieces of islands that were found just now, and share no voxel."""
        self.follow_frame()
        world, made = self.world, list[Motion]()
        ids = np.concatenate([island.palette.cell_ids(world.blocks) for island in islands])
        dry, liquids = split_liquids(world.blocks, ids)
        parts = zip(
            islands, np.split(dry, np.cumsum([len(each) for each in islands[:-1]], dtype=int)), strict=True
        )
        all_contents = [
            contents_at(island.cells, own, island.texts or {}, island.magnitudes) for island, own in parts
        ]
        all_meshes = cut_out(world, all_contents)
        # No save begins in a batch, so each has the voxels or the pieces. One may begin as it ends, and its
        # handlers may do anything, so the pieces must be complete by then.
        with world.batch(undoable=False):
            for voxel in (voxel for island in islands for voxel in island.texts or ()):
                del world.data[voxel]  # first, so that no rule takes the data for lost
            world.set_many(np.concatenate([island.cells for island in islands]), liquids)
            for contents in all_contents:
                if contents.has_ground(world.blocks):
                    from voxelecs.features.debris.ground import clear_density

                    clear_density(world, contents)
            try:
                for contents, meshes in zip(all_contents, all_meshes, strict=True):
                    made.append(self._create(contents, velocity, spin))
                    self._prepare_to_appear(made[-1], meshes)
            except BaseException:  # the voxels come back
                for motion in made:
                    self.remove(motion)
                raise
            for contents in all_contents:
                self._voxels.note_departure(contents.changeable(world.blocks))
        self.follow_chunks()
        return [motion.piece for motion in made]

    @uninterrupted
    def solidify(self, motion: Motion, force: bool, needs_support: bool) -> Landing | None:
        self.follow_frame()
        if motion.piece not in self.motions:  # a handler of `on_started` has just removed it
            return None
        motion.read()
        world, piece = self.world, motion.piece
        pose = piece.position, motion.shape.center, motion.rotation
        if motion.is_lost:
            return None
        others = [other.voxels() for other in self._beside([motion], 2 * REACH)]
        site = find_site(world, motion.contents, *pose, others, force=force, needs_support=needs_support)
        if site is None:
            return None
        landing = Landing(piece, *(part.model(world.blocks) for part in site))
        with world.batch(undoable=False):
            world.set_many(landing.placed.cells, site.placed.ids)  # `paste` would compile in the tick
            for voxel, value in landing.placed.data.items():
                world.data[voxel] = value
            if site.placed.magnitudes is not None:
                from voxelecs.features.debris.ground import add_density

                add_density(world, site.placed)
            self.colliders.refresh(landing.placed.lo, landing.placed.hi)  # others may lie on it
            motion.look.land(site.placed, PendingSwap(world, site.placed.chunks(world.chunk_size)))
            esper.delete_entity(piece.entity, immediate=True)  # last: a failure takes the voxels away again
            self._forget([motion])
            self._landed.append(motion.look)
        self.follow_chunks()
        self.on_solidified.emit(landing)
        return landing

    @uninterrupted
    def remove(self, motion: Motion) -> None:
        esper.delete_entity(motion.piece.entity, immediate=True)
        self._forget([motion])
        motion.look.close()

    def push(self, center: Point, radius: float, speed: float) -> None:
        self.follow_frame()
        for motion in self.motions.values():
            motion.read()
            motion.push(center, radius, speed)

    def exists(self, piece: Piece) -> bool:
        """Whether a piece is still on an entity. The game may have deleted that, or it may have unloaded."""
        return esper.entity_exists(piece.entity) and esper.try_component(piece.entity, Piece) is piece

    # The tick

    def follow_frame(self) -> None:
        """Keep the pieces in their places in a world whose root or floating origin has moved."""
        frame = self._frame
        if (frame.matrix() is self._matrix and frame.origin == self._placement.origin) or not frame.unit:
            return
        self._matrix, self._placement = frame.matrix(), Placement.of(frame)
        renewed = [
            each for each in self.motions.values() if not each.is_lost and each.move_to(self._placement)
        ]
        self._announce(renewed)

    def follow_bodies(self, dt: float) -> None:
        """Move every node after its body. It cannot wait for another tick, so it is not done in steps."""
        if self._presenter.is_attached and not self._was_attached:
            self._was_attached = True
            self._to_mesh |= dict.fromkeys(each for each in self.motions.values() if not each.look.has_meshes)
        if not self._presenter.is_attached:  # each step of Bullet leaves some, which only a ShowBase frees
            TransformState.garbage_collect()
        if gone := [motion for motion in self.motions.values() if not self.exists(motion.piece)]:
            self._forget(gone)
            for motion in gone:
                motion.look.close()
        lost = []
        for motion in self.motions.values():
            if motion.is_started:
                has_moved = motion.follow(dt)
                if motion.is_lost or (has_moved and self._is_out_of_bounds(motion)):
                    lost.append(motion)
                elif has_moved and motion.look.has_meshes:
                    self._to_relight[motion] = None
                elif self._should_solidify(motion):
                    self._to_solidify[motion] = None
        for motion in lost:
            self.remove(motion)
        for motion in lost:
            self.on_lost.emit(motion.piece)

    def follow_chunks(self) -> None:
        """Show and hide the parts whose chunks have swapped, and start the pieces that show whole."""
        for look in (*(motion.look for motion in self._appearing), *self._landed):
            look.follow_chunks()
        for look in [look for look in self._landed if not look.is_waiting]:
            self._landed.remove(look)
            look.close()
        if ready := [motion for motion in self._appearing if not motion.look.is_waiting]:
            for motion in ready:
                del self._appearing[motion]
                motion.start(head_start=True)
                if motion.look.has_meshes:
                    self._to_relight[motion] = None
            self._announce(ready)

    def restore(self, most: int) -> int:
        """A step: give the next piece that has loaded its body, or start them all once each has one."""
        if self._loaded:
            marker = self._loaded.pop(piece := next(iter(self._loaded)))
            if self.exists(piece):
                self._restore(piece, marker)
            return 1
        ready, self._restored = list(self._restored), {}
        for motion in ready:
            motion.start(head_start=False)
        self._announce(ready)
        return len(ready)

    def draw(self, most: int) -> int:
        """A step: mesh the next piece that needs it, or look at the light of one."""
        if not (queue := self._to_mesh or self._to_relight):
            return 0
        del queue[motion := next(iter(queue))]
        if queue is self._to_mesh or (motion.look.is_cut_out and motion.has_tipped):
            motion.look.mesh()
        motion.look.relight(motion.pose, motion.placement.origin)
        return 1

    def solidify_next(self, most: int) -> int:
        """A step: turn the next piece that has rested for long enough into voxels."""
        if not self._to_solidify or self._voxels.in_batch:
            return 0
        del self._to_solidify[motion := next(iter(self._to_solidify))]
        if self._should_solidify(motion) and self.exists(motion.piece):
            motion.is_stuck = True
            self.solidify(motion, self.force, needs_support=True)
        return 1

    def _queues(self) -> tuple[dict[Motion, None], ...]:
        return self._restored, self._appearing, self._to_mesh, self._to_relight, self._to_solidify

    def _forget(self, gone: list[Motion]) -> None:
        """Take pieces out of the simulation, and wake those that may have lain on them. Their looks stay."""
        for motion in gone:
            del self.motions[motion.piece]
            for queue in self._queues():
                queue.pop(motion, None)
            motion.stop()
        for other in self._beside(gone, 1):
            other.wake()

    def _beside(self, some: list[Motion], gap: float) -> list[Motion]:
        """The other pieces that may be within so many voxels of any of these."""
        given = set(some)
        others = [motion for motion in self.motions.values() if motion not in given]
        centres = np.array([other.piece.position for other in others]).reshape(-1, 3)
        reaches, is_near = (
            np.array([other.shape.radius + gap for other in others]),
            np.zeros(len(others), bool),
        )
        for motion in some if others else ():
            is_near |= np.linalg.norm(centres - motion.piece.position, axis=1) < reaches + motion.shape.radius
        return list(itertools.compress(others, is_near.tolist()))

    def _should_solidify(self, motion: Motion) -> bool:
        is_due = self.solidify_after is not None and motion.rested >= self.solidify_after
        return is_due and motion.piece.at_rest and not motion.is_stuck

    def _is_out_of_bounds(self, motion: Motion) -> bool:
        ends = zip(*motion.box, *self.world.bounds, strict=True) if self.world.bounds else ()
        return any(max(first - hi, lo - last) > LOST_DISTANCE for lo, hi, first, last in ends)

    def _announce(self, started: list[Motion]) -> None:
        for motion in started:
            if motion.piece in self.motions:  # an earlier handler may have removed it
                self.on_started.emit(motion.piece)

    # Making pieces

    def _create(self, contents: Contents, velocity: Point, spin: Point) -> Motion:
        shape = self._shape_of(contents)
        position: Any = tuple(np.add(contents.origin, shape.center).tolist())
        piece = new_piece(contents, self.world.blocks, position, velocity, spin)
        piece.mass, marker = self._density * shape.volume, Persistent(position, world=self.world)
        motion = self._add(piece, marker, contents, shape)
        piece.entity = esper.create_entity(piece, marker)
        return motion

    def _prepare_to_appear(self, motion: Motion, meshes: dict[Voxel, Mesh] | None) -> None:
        motion.look.appearing = PendingSwap(self.world, motion.contents.chunks(self.world.chunk_size))
        self._appearing[motion] = None
        if meshes is not None:
            motion.look.take(meshes)
        elif self._presenter.is_attached:
            motion.look.mesh()

    def _shape_of(self, contents: Contents) -> Shape:
        ids, hulls = contents.array(), list[Hull]()
        if contents.has_ground(self.world.blocks):
            from voxelecs.features.debris.ground import split_into_hulls

            ids, hulls = split_into_hulls(contents, self.world.blocks.tables)
        return Shape(self.colliders.boxes_of(ids), contents.size, hulls)

    def _add(self, piece: Piece, marker: Persistent, contents: Contents, shape: Shape) -> Motion:
        self.motions[piece] = Motion(
            piece, marker, contents, shape, self.colliders, self._placement, self._surface
        )
        return self.motions[piece]

    def _adopt(self, entity: int) -> None:
        piece, marker = esper.try_component(entity, Piece), esper.try_component(entity, Persistent)
        if piece and marker and marker.world is self.world and piece not in self.motions:
            piece.entity, self._loaded[piece] = entity, marker

    def _restore(self, piece: Piece, marker: Persistent) -> None:
        try:
            contents = contents_of(piece, self.world.blocks)
        except (ValueError, FormatError) as cause:
            message = f"is damaged, and stays in the save: {cause}"
            self.report(EntityError(piece.entity, marker.id, SAVED_NAME, None, message))
            return
        motion = self._add(piece, marker, contents, self._shape_of(contents))
        self._restored[motion] = None
        if self._presenter.is_attached:
            self._to_mesh[motion] = None

    # Handlers

    def _mesh_all(self) -> None:
        if self._presenter.is_attached:
            self._to_mesh |= dict.fromkeys(self.motions.values())

    def _read_all(self) -> None:
        for motion in self.motions.values():
            motion.read()

    def _read_entity(self, entity: int) -> None:
        piece = esper.try_component(entity, Piece)
        if piece is not None and piece in self.motions:
            self.motions[piece].read()

    def _near(self, batch: ChunkBatch) -> list[Motion]:
        """The pieces whose centres are in some chunks, or beside them."""
        centres = (
            np.array([piece.position for piece in self.motions]).reshape(-1, 1, 3) / self.world.chunk_size
        )
        is_near = (np.abs(centres - 0.5 - batch.coords) < 1.5).all(axis=2).any(axis=1)
        return [motion for motion, near in zip(self.motions.values(), is_near.tolist(), strict=True) if near]

    def _shown(self, batch: ChunkBatch) -> None:
        if self.motions and self._presenter.is_attached:
            self._to_relight |= dict.fromkeys(each for each in self._near(batch) if each.look.has_meshes)

    def _touched(self, batch: ChunkBatch) -> None:
        for motion in self._near(batch) if self.motions else ():
            if motion.is_stuck:  # it may fit now; a new wait keeps endless edits from costing every tick
                motion.is_stuck, motion.rested = False, REST_SECONDS
