"""`VoxelWorld`: it checks who calls, and delegates to the world's resources."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.definition import BlockLike
from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Point, PointLike, Voxel, VoxelLike
from voxelecs.components import ChunkCoord
from voxelecs.errors import UsageError
from voxelecs.generation.generator import Generator
from voxelecs.interrupts import uninterrupted
from voxelecs.jobs import Job, ThreadPoolManager
from voxelecs.signals import Signal
from voxelecs.streaming.changes import ChangeFeed
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.events import ChunkEvent, FrameStats, RebaseEvent
from voxelecs.streaming.flags import ChunkFlag
from voxelecs.streaming.job_queue import JobQueue
from voxelecs.streaming.layer import Layer
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.light_probe import LightProbe
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.sky_columns import SkyColumns
from voxelecs.streaming.statistics import Statistics
from voxelecs.streaming.table import ChunkTable
from voxelecs.streaming.viewers import Viewer, Viewers, checked_distance
from voxelecs.voxels.access import VoxelAccess
from voxelecs.voxels.batch import Batch
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits.record import EditRecord, writes_of
from voxelecs.voxels.mappings import Notes, VoxelData
from voxelecs.voxels.saves import Saves, checked_path
from voxelecs.voxels.tools import Tools, copy, paste
from voxelecs.voxels.voxel_map import VoxelMap
from voxelecs.world import lifetime, settings, waiting
from voxelecs.world.settings import Setting

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase
    from panda3d.core import NodePath

    from voxelecs.features.block_updates.rules import Rules
    from voxelecs.features.entities.entities import Entities
    from voxelecs.features.physics.bodies import Bodies
    from voxelecs.features.physics.colliders import Colliders
    from voxelecs.features.physics.navigation.navigation import Navigation
    from voxelecs.features.physics.queries import Queries
    from voxelecs.features.physics.results import BodyHit, Hit, Move
    from voxelecs.features.sculpting.sculpt import Sculpt
    from voxelecs.formats.materials import BlockMapping
    from voxelecs.formats.model import Model
    from voxelecs.meshing.custom import Mesher
    from voxelecs.rendering.scene import Scene
    from voxelecs.rendering.sky import Sky
    from voxelecs.voxels.density import Density
    from voxelecs.world.attachment import Attachment

_R = TypeVar("_R")
Index = SupportsIndex | slice
Path = str | os.PathLike[str]


class VoxelWorld:
    """An endless, editable voxel world. It is a context manager, which closes it.

    It belongs to the thread and the esper context that made it. Z is up, positions are in voxels, arrays are
    indexed `[x, y, z]`, a box is `lo, hi` with `hi` excluded, and a block is given by id or by name.

    Args:
        generator: A `Generator`, or a function or `@kernel` of `(out, region)`. By default, that of the
            save, or `Terrain()`.
        seed: Any integer. By default, that of the save, or 0.
        blocks: The kinds of block; a new `Blocks.default()` if not given.
        chunk_size: 16, 32 or 64. By default, that of the save, or 64.
        bounds: A box outside which all is air, and writing raises `OutOfBounds`.
        path: The file in which the world is saved, and from which it is opened if it exists.
        pool: Runs the jobs; `ThreadPoolManager.shared()` if not given.
        voxel_size: The length of a voxel's edge in the scene.
        view_distance: How far viewers see chunks, in voxels: at most 32 chunks.
        far_distance: How far they see in coarser tiles. There are none unless it exceeds `view_distance`.
        budget_ms: The main thread's time for each tick, or None for no limit.
        light: Whether light is worked out. Without it everything is in full daylight.
        ambient_occlusion: Whether corners are darkened.
        mesher: The game's own `Mesher`, in place of the built-in one.

    Attributes:
        generator: As given, or as the save says.
        seed: Likewise.
        chunk_size: Likewise.
        bounds: Likewise.
        voxel_size: As given.
        ambient_occlusion: As given.
        blocks: The world's `Blocks`.
        pool: The world's pool.
        source: A random name for this world, which its edit records carry.
        chunks: Its chunks, as rows of numpy columns: see `ChunkTable`.
        changes: What happens to them, in batches: see `ChangeFeed`.
        edit: Brushes: see `Tools`.
        data: JSON values on voxels: see `VoxelData`.
        notes: JSON values by name: see `Notes`.
        history: The limit and state of undo: see `History`.
        saves: Autosave, backups and repair: see `Saves`.
        on_generated: A `ChunkEvent` whenever a chunk's voxels arrive, from the generator or the save.
        on_shown: A `ChunkEvent` whenever a chunk's new mesh, or its lack of one, reaches the scene.
        on_unloaded: A `ChunkEvent` just before the entity of a chunk that had arrived is deleted, by
            unloading or by `close`.
        on_edit: An `EditRecord` for each edit made while a handler is connected.
        on_error: An `ErrorEvent` for a failed job or save, or for an exception in a handler.
        on_rebase: A `RebaseEvent`, at once, when the floating origin moves.
        on_cut_away: The new `cut_away`, at once, when it changes.

    Raises:
        TypeError, ValueError: If an argument makes no sense.
        StorageError: If `path` cannot be used, or the arguments contradict it.
    """

    view_distance = Setting(checked_distance)
    """How far viewers see chunks, unless they have a distance of their own."""
    far_distance = Setting(settings.far_distance)
    """How far coarser tiles reach."""
    detail_distance = Setting(settings.detail_distance)
    """Beyond this many voxels, chunks are drawn with fewer quads and no wind; 160 at first. None is never."""
    budget_ms = Setting(settings.budget)
    """The main thread's time for each tick. With None, a tick does all that it can."""
    max_chunks_per_tick = Setting(settings.cap)
    """The most chunks that may arrive in one tick; None at first."""
    max_uploads_per_tick = Setting(settings.cap)
    """The most meshes that may be uploaded in one tick; None at first."""
    log_overruns = Setting(settings.switch)
    """Whether to log a warning, which names the slowest system, for each tick over budget."""
    cull_caves = Setting(settings.switch)
    """Whether chunks beyond 128 voxels that no viewer could see go without a mesh; True at first."""
    mesh_edits_in_tick = Setting(settings.switch)
    """Whether a small edit may be meshed on the main thread, within the budget, to show a frame sooner."""

    @lifetime.opens_world
    def __init__(
        self,
        generator: Generator | Callable[..., object] | None = None,
        *,
        seed: SupportsIndex | None = None,
        blocks: Blocks | None = None,
        chunk_size: int | None = None,
        bounds: tuple[VoxelLike, VoxelLike] | None = None,
        path: Path | None = None,
        pool: ThreadPoolManager | None = None,
        voxel_size: float = 1.0,
        view_distance: float = 256,
        far_distance: float = 0,
        budget_ms: float | None = 3.0,
        light: bool = True,
        ambient_occlusion: bool = True,
        mesher: Mesher | None = None,
    ) -> None:
        identity = lifetime.checked_identity(generator, seed, chunk_size, bounds)
        file, light = None if path is None else checked_path(path), checks.flag(light, "light")
        self.voxel_size = checks.positive(voxel_size, "voxel_size")
        tuning = settings.first_settings(view_distance, far_distance, budget_ms, ambient_occlusion, mesher)
        context = self._context = WorldContext(self, tuning)
        voxels, identity, self.pool = lifetime.open_voxels(context, identity, blocks, file, pool)
        assert identity.generator is not None
        self.generator, self.seed, self.blocks = identity.generator, identity.seed or 0, voxels.blocks
        self.chunk_size, self.bounds, self.ambient_occlusion = voxels.size, identity.bounds, ambient_occlusion

        self.on_generated: Signal[ChunkEvent] = Signal(context.call)
        self.on_shown: Signal[ChunkEvent] = Signal(context.call)
        self.on_unloaded: Signal[ChunkEvent] = Signal(context.call)
        self.on_edit: Signal[EditRecord] = Signal(context.call)
        self.on_rebase: Signal[RebaseEvent] = Signal(context.call)
        self.on_cut_away: Signal[int | None] = Signal(context.call)
        self.on_error = context.on_error
        self.changes = ChangeFeed(context.call, voxels)

        editor, check = Editor(voxels, self.on_edit), context.check
        self._voxels, self._editor, self._check, self._access = voxels, editor, check, VoxelAccess(editor)
        self._resources = context.resources
        self._resources |= {VoxelMap: [voxels], Editor: [editor]}
        context.editor, context.dirty = editor, voxels.dirty
        self._attachment: Attachment | None = None
        self._base: ShowBase | None = None
        self._cut_away: int | None = None
        self._cut_away_light = 0.55
        self.chunks = ChunkTable(self)
        self.source, self.history = editor.source, editor.history
        self.edit, self.data = Tools(editor, check), VoxelData(editor, check)
        self.notes, self.saves = Notes(voxels.edit_cache, check), Saves(editor, file, check, self.retry)
        lifetime.start(self, light)
        settings.start_features(self)
        settings.watch_for_entities(self)

    # Resources

    def resource(self, kind: type[_R]) -> _R:
        """This world's one instance of a class, made as `kind(world)` on first use.

        If it has a `close` method, that is called as the world closes. See `Resource` for more.
        """
        self._check()
        found: list[_R] | None = self._resources.get(kind)
        if found:
            return found[0]
        if not isinstance(kind, type):
            raise TypeError(f"kind must be a class, not {kind!r}")
        return self._make_resource(kind)

    @uninterrupted
    def _make_resource(self, kind: type[_R]) -> _R:
        try:
            made: _R = kind(self)  # type: ignore[call-arg]
        except BaseException:
            for half_made in self._resources.get(kind, ()):
                if isinstance(half_made, JobQueue):  # its table refers to it
                    JobQueue.close(half_made)
                elif isinstance(half_made, Layer):  # the systems do
                    Layer.close(half_made)
            self._resources.pop(kind, None)
            raise
        self._resources.pop(kind, None)  # so that it comes after, and closes before, those that it asked for
        self._resources[kind] = [made]
        return made

    def resources(self, kind: type[_R]) -> Sequence[_R]:
        """This world's open instances of exactly a class, oldest first. It makes none."""
        return tuple(self._resources.get(kind, ()))

    # Showing it

    @uninterrupted
    def attach(
        self,
        base: ShowBase,
        parent: NodePath[Any] | None = None,
        *,
        viewer: bool = True,
        floating_origin: float | None = None,
        **options: Any,
    ) -> None:
        """Show the world under `root`, make the camera a viewer, and keep the tick going.

        Args:
            base: The game's ShowBase.
            parent: The node to put `root` under; `base.render` by default.
            viewer: Whether the camera becomes a viewer.
            floating_origin: Call `rebase` whenever the camera is this many voxels from the origin.
            **options: The fields of `RenderOptions`. `close` restores whatever they change.
        """
        from voxelecs.world.attachment import Attachment

        self._check()
        if self._attachment is not None:
            raise UsageError("the world is attached already")
        options.setdefault("planet_radius", getattr(self.generator, "radius", None))
        self._attachment = Attachment(self, base, parent, viewer, floating_origin, options)
        self._base = base

    @property
    def root(self) -> NodePath[Any]:
        """The world's node. Move, turn or scale it, and viewers and conversions follow."""
        return self._context.frame().root

    @property
    def _scene(self) -> Scene:
        if self._attachment is None:
            raise UsageError("the world is not attached: call world.attach(base) first")
        return self._attachment.scene

    @property
    def renderer(self) -> str:
        """How the attached world is drawn: `"glsl 150"`, `"glsl 120"` or, with no shaders, `"baked"`."""
        return self._scene.renderer

    @property
    def sun(self) -> NodePath[Any] | None:
        """The sun's DirectionalLight, if the `shadows` or `sun_light` option of `attach` made one."""
        return self._scene.sun

    @property
    def sky(self) -> Sky:
        """The day cycle, once the world is attached."""
        return self._scene.sky

    @property
    def viewer(self) -> Viewer | None:
        """The camera's viewer, if `attach` made one."""
        return None if self._attachment is None else self._attachment.viewer

    def light_model(self, model: NodePath[Any]) -> None:
        """Shade one of the game's models by the light where it stands. Call it again when it has moved."""
        if not hasattr(model, "get_net_transform") or model.is_empty():
            raise TypeError(f"model must be a NodePath that is not empty, not {model!r}")
        position = self._context.frame().locate(model)
        self._scene.light_model(model, self.light_at(*map(math.floor, position)))

    @property
    def cut_away(self) -> int | None:
        """The z from which everything is hidden, with the cut blocks capped. None, at first, for no cut.

        Only the picture and `pick` change. Light, rays, bodies and rules see the whole world.
        """
        return self._cut_away

    @cut_away.setter
    @uninterrupted
    def cut_away(self, value: SupportsIndex | None) -> None:
        self._check()
        height = None if value is None else checks.coordinate(value, "cut_away")
        if height == self._cut_away:
            return
        if height is not None:
            from voxelecs.features.cut_away.layer import CutAway

            self.resource(CutAway)
        self._cut_away = height
        with self._context.entered():
            self.on_cut_away.emit(height)

    @property
    def cut_away_light(self) -> float:
        """The least `sky.cave_light` while `cut_away` is set, so that rooms can be seen; 0.55 at first."""
        return self._cut_away_light

    @cut_away_light.setter
    def cut_away_light(self, value: float) -> None:
        self._check()
        self._cut_away_light = checks.number(value, "cut_away_light", 0, 1)

    @overload
    def pick(
        self,
        point: Iterable[float] | None = None,
        camera: NodePath[Any] | None = None,
        *,
        max_distance: float | None = None,
        bodies: Literal[True, "all", "solid"],
        **filters: Any,
    ) -> Hit | BodyHit | None: ...
    @overload
    def pick(
        self,
        point: Iterable[float] | None = None,
        camera: NodePath[Any] | None = None,
        *,
        max_distance: float | None = None,
        **filters: Any,
    ) -> Hit | None: ...
    def pick(
        self,
        point: Iterable[float] | None = None,
        camera: NodePath[Any] | None = None,
        *,
        max_distance: float | None = None,
        **filters: Any,
    ) -> Hit | BodyHit | None:
        """The block under the mouse, or None if there is none or the mouse is outside the window.

        The ray runs from the lens's near plane to its far plane, and passes through what `cut_away` hides.

        Args:
            point: In place of the mouse, a point of the window, from (-1, -1) at the bottom left to (1, 1).
            camera: The camera to look through, which finds nothing outside its display region. By default,
                the one that draws the main window at that point.
            max_distance: How far to look at most, in voxels.
            **filters: `blocks`, `kinds`, `ignore`, `bodies` and `skip`, as for `Queries.raycast`.
        """
        from voxelecs.features.picking.picking import pick

        self._check()
        if self._base is None:
            raise UsageError("the world is not attached: call world.attach(base) first")
        return pick(self, self._base, point, camera, max_distance, filters)

    def to_scene(self, point: PointLike) -> Point:
        """Where a point in voxels lies under `render`, in double precision."""
        self._check()
        return self._context.frame().to_scene(point)

    def to_voxel(self, point: PointLike) -> Point:
        """Where a point under `render` lies in voxels, in double precision."""
        self._check()
        return self._context.frame().to_voxel(point)

    @property
    def origin(self) -> Voxel:
        """The floating origin: the voxel at the origin of `root`."""
        return self._context.frame().origin

    @uninterrupted
    def rebase(self, origin: VoxelLike) -> None:
        """Move the floating origin, so that the scene's numbers stay small far from voxel (0, 0, 0).

        The camera, or the node that it rides on, is taken along. `on_rebase` gives the shift for the rest.
        """
        from voxelecs.world.attachment import rebase

        self._check()
        rebase(self, origin, None if self._attachment is None else self._attachment.camera)

    # Streaming

    @uninterrupted
    def add_viewer(
        self,
        target: NodePath[Any] | PointLike,
        distance: float | None = None,
        *,
        vertical_distance: float | None = None,
        meshes: bool = True,
    ) -> Viewer:
        """Load the chunks around a node or a position in voxels.

        Args:
            target: A NodePath, which is followed, or a position.
            distance: In voxels; by default the world's `view_distance`.
            vertical_distance: See a cylinder that reaches this far up and down, in place of a sphere.
            meshes: False for a server: chunks end `CLEAN` with no mesh.
        """
        return Viewer(self.resource(Viewers), target, distance, vertical_distance, meshes)

    @property
    def settled(self) -> bool:
        """Whether no work is left, counting edits and moves that no tick has seen yet."""
        self._check()
        return not any(each.busy for each in self._context.all_resources(Resource))

    @property
    def progress(self) -> float:
        """How much of the loading is done, from 0 to 1."""
        return self.resource(Statistics).progress()

    def settle(self, timeout: float | None = None) -> None:
        """Tick, with no budget, until `settled`.

        Raises:
            ChunkError: The first that occurred meanwhile, once all else is done.
            TimeoutError: After `timeout` seconds.
        """
        waiting.settle(self, timeout)

    @uninterrupted
    def ready(self, lo: VoxelLike, hi: VoxelLike, *, meshes: bool | None = None) -> Future[None]:
        """Load a box. A Panda3D task can `await` the future, and its `result()` ticks until it is done.

        The box stays loaded while the game keeps the future, and after that until a viewer moves.
        Closing the world cancels the future.

        Args:
            lo: The box's first voxel.
            hi: Its end, excluded.
            meshes: Whether it must be shown too. By default it must, unless no viewer wants meshes.
        """
        return waiting.ready(self, lo, hi, meshes)

    def spawn_point(self, x: int = 0, y: int = 0) -> Point:
        """Dry ground with headroom near `(x, y)`, for the feet. Raises `VoxelError` if there is none."""
        from voxelecs.generation.spawn import find_spawn

        self._check()
        voxels = self._voxels
        given = voxels.source and voxels.source.spawn_point(x, y)
        return given or find_spawn(
            voxels.generator, self.blocks, voxels.read, x, y, self.bounds, voxels.read_magnitudes
        )

    def chunk_at(self, coord: VoxelLike) -> int | None:
        """The entity of the chunk at a chunk coordinate, or None."""
        self._check()
        row = self.chunks.row_of(coord)
        return None if row is None else self.chunks.entity(row)

    @uninterrupted
    def mark_dirty(self, coord: VoxelLike) -> None:
        """Have a chunk meshed again, if it is loaded."""
        lifecycle, row = self.resource(ChunkLifecycle), self.chunks.row_of(coord)
        rows = self.chunks.filter([] if row is None else [row], having=ChunkFlag.LOADED)
        self.chunks.mark_dirty(rows, urgent=True)
        with self._context.entered():
            lifecycle.publish(lifecycle.active(rows), self.changes.touched)

    @uninterrupted
    def retry(self, coord: VoxelLike) -> None:
        """Try a failed chunk again. Any other is left alone."""
        lifecycle, place = self.resource(ChunkLifecycle), ChunkCoord(*checks.voxel(coord, "coord"))
        lifecycle.retry(np.array([place], np.int64))
        self.changes.retried.emit(place)

    def call_soon(self, fn: Callable[..., object], *args: Any) -> None:
        """Have `fn(*args)` called at the start of a coming tick. Any thread may call this."""
        if not callable(fn):
            raise TypeError(f"fn must be callable, not {fn!r}")
        if self.closed:
            self._check()
        self._context.calls.append(functools.partial(fn, *args) if args else fn)

    @property
    def stats(self) -> FrameStats:
        """What the last tick did."""
        return self._context.last_stats

    def debug_info(self, *, quick: bool = False) -> dict[str, Any]:
        """Chunks by phase, the sizes of the queues, and the triangles, vertices and bytes in memory.

        Args:
            quick: Leave out the meshes, triangles, vertices and bytes, which take a look at every chunk.
        """
        return self.resource(Statistics).debug_info(checks.flag(quick, "quick"))

    # Reading and writing

    @overload
    def __getitem__(self, key: VoxelLike) -> int: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: tuple[Index, Index, Index]) -> NDArray[np.uint16]: ...
    def __getitem__(self, key: Any) -> Any:
        """An id or, with slices, a new array. What is not in memory is loaded or generated on the spot.

        In a client's world, it raises `NotArrived` instead.
        """
        self._check()
        return self._access.get(key)

    def __setitem__(self, key: Iterable[Index], value: BlockLike | ArrayLike) -> None:
        """Write a block, or an array of ids, anywhere. It waits for no chunk, and reads back at once."""
        self._check()
        self._access.set(key, value)

    __iter__ = None  # without this, Python would iterate by indexing

    @functools.cached_property
    def density(self) -> Density:
        """The shape of the smooth ground, from -1 to 1, indexed like the world: see `Density`."""
        from voxelecs.voxels.density import Density

        return Density(self._editor, self._check)

    @property
    def sculpt(self) -> Sculpt:
        """Brushes for smooth ground: see `Sculpt`."""
        from voxelecs.features.sculpting.sculpt import Sculpt

        return self.resource(Sculpt)

    def peek(self, x: SupportsIndex, y: SupportsIndex, z: SupportsIndex) -> int | None:
        """The id of a voxel, or None if its chunk is not in memory. It never blocks."""
        self._check()
        return self._access.voxel(x, y, z, False)

    def set_many(self, positions: ArrayLike, blocks: BlockLike | ArrayLike) -> None:
        """Write one block, or N, to (N, 3) positions as one edit. The last write to a voxel wins."""
        self._check()
        self._access.set_many(positions, blocks)

    def set_state(self, voxel: VoxelLike, /, **properties: Any) -> None:
        """Change some properties of the block at a voxel, as one edit. Its voxel data stays."""
        from voxelecs.voxels.states import set_state

        self._check()
        set_state(self._editor, voxel, properties)

    def state_for(self, block: BlockLike, hit: Hit, view: PointLike) -> int:
        """The state in which to put a block at `hit.adjacent`, for a player who looks along `view`."""
        from voxelecs.voxels.states import state_for

        self._check()
        return state_for(self._voxels, block, hit, view)

    def light_at(self, x: SupportsIndex, y: SupportsIndex, z: SupportsIndex) -> tuple[int, int, int, int]:
        """A voxel's `(sky, red, green, blue)`, each 0 to 15. Like a read, it loads what it needs."""
        self._check()
        voxel = checks.coordinate(x, "x"), checks.coordinate(y, "y"), checks.coordinate(z, "z")
        return self.resource(LightProbe).at(voxel) if SkyColumns in self._resources else (15, 0, 0, 0)

    def batch(self, *, undoable: bool = True) -> AbstractContextManager[None]:
        """In a `with` block, make all edits one: one undo step, and one record. An exception rolls them back.

        Records that `apply` replays in it keep their sources, so each change of source begins another record.
        """
        self._check()
        return Batch(self._editor, checks.flag(undoable, "undoable"))

    def undo(self) -> bool:
        """Take back the last edit. Returns False if there is none."""
        self._check()
        return self._editor.travel(back=True)

    def redo(self) -> bool:
        """Make the last undone edit again. Returns False if there is none."""
        self._check()
        return self._editor.travel(back=False)

    def apply(self, record: EditRecord, *, echo: bool = False, undoable: bool = False) -> None:
        """Replay another world's edit. `on_edit` passes it on with its `source` unchanged.

        Args:
            record: The edit.
            echo: Apply it even if it was first made in this world. By default it is then ignored, so that
                two worlds can forward all their edits to each other.
            undoable: Put it in this world's history.

        Raises:
            ValueError: If it names a block that this world lacks. Nothing is written.
        """
        self._check()
        writes = writes_of(record, self.blocks)
        if echo or record.source != self.source:
            self._editor.write(writes, record.source, undoable)

    # Models

    def copy(self, lo: VoxelLike, hi: VoxelLike, *, data: bool = False) -> Model:
        """A box of the world as a `Model`, which pastes back exactly.

        With `data`, the model takes the voxel data along, and `paste` puts it back.
        """
        self._check()
        return copy(self._voxels, lo, hi, data)

    def paste(
        self,
        model: Model,
        at: VoxelLike,
        *,
        turns: int = 0,
        mirror: str | int | None = None,
        air: bool = False,
        mapping: BlockMapping | None = None,
    ) -> None:
        """Place a model, as one edit.

        Args:
            model: From `copy`, `load_model` or `voxelize`.
            at: Where the lowest corner of its box goes.
            turns: Quarter turns about z, counter-clockwise from above.
            mirror: The axis along which to mirror it: "x", "y" or "z".
            air: Whether the empty cells of its box overwrite the world.
            mapping: Blocks for its colours and names. By default a block is made for each.
        """
        from voxelecs.formats.model import checked_model

        self._check()
        paste(self._editor, checked_model(model).oriented(turns, mirror), at, air, mapping)

    def export(
        self,
        path: Path,
        lo: VoxelLike,
        hi: VoxelLike,
        *,
        progress: Callable[[float], object] | None = None,
    ) -> None:
        """Write a box as `.schem`, `.vox`, `.glb` or `.bam`, by the suffix. `progress` gets a fraction."""
        from voxelecs.rendering.models import export_model, export_suffix, export_voxels

        self._check()
        if export_suffix(path) == ".schem":  # it has block entities too
            export_model(path, self.copy(lo, hi, data=True), self.blocks, progress=progress)
            return
        is_smooth = export_suffix(path) != ".vox" and self.blocks.catalog.builder.has_smooth
        low, high = checks.box(lo, hi)
        density = self.density[low[0] : high[0], low[1] : high[1], low[2] : high[2]] if is_smooth else None
        export_voxels(
            path, self._voxels.read(low, high), self.blocks, low, density=density, progress=progress
        )

    # Rays, bodies and paths

    @functools.cached_property
    def query(self) -> Queries:
        """Rays, searches, box moves and paths over the loaded chunks: see `Queries`."""
        from voxelecs.features.physics.queries import Queries
        from voxelecs.features.physics.world_grid import WorldGrid

        return Queries(self.resource(WorldGrid), self.resource)

    @overload
    def raycast(
        self,
        origin: PointLike,
        direction: PointLike,
        max_distance: float = 256,
        *,
        bodies: Literal[True, "all", "solid"],
        **filters: Any,
    ) -> Hit | BodyHit | None: ...
    @overload
    def raycast(
        self, origin: PointLike, direction: PointLike, max_distance: float = 256, **filters: Any
    ) -> Hit | None: ...
    def raycast(
        self, origin: PointLike, direction: PointLike, max_distance: float = 256, **filters: Any
    ) -> Hit | BodyHit | None:
        """The first loaded block, or on request body, along a ray; or None. See `Queries.raycast`."""
        hit: Hit | BodyHit | None = self.query.raycast(origin, direction, max_distance, **filters)
        return hit

    def move_box(
        self,
        lo: PointLike,
        hi: PointLike,
        motion: PointLike,
        step_height: float = 0,
        **options: Any,
    ) -> Move:
        """Sweep a box, sliding along what it meets. Unloaded space is solid. See `Queries.move_box`."""
        return self.query.move_box(lo, hi, motion, step_height, **options)

    def find_path(
        self, start: VoxelLike, goal: VoxelLike, width: float = 1, height: float = 2, **options: Any
    ) -> Job[list[Voxel] | None]:
        """A future of the feet's voxels, or of None. Unloaded space is solid. See `Queries.find_path`."""
        return self.query.find_path(start, goal, width, height, **options)

    @functools.cached_property
    def bodies(self) -> Bodies:
        """What moves this world's `Body` components: see `Bodies`."""
        from voxelecs.features.physics.bodies import Bodies

        return Bodies(self)

    @functools.cached_property
    def navigation(self) -> Navigation:
        """The signals of this world's `Navigator` components, and paths for bodies: see `Navigation`."""
        from voxelecs.features.physics.navigation.navigation import Navigation

        return Navigation(self)

    def entities_near(self, point: PointLike, radius: float) -> list[int]:
        """The entities whose `Body` stands within `radius` of a point, nearest first."""
        return self.bodies.near(point, radius)

    def entities_in(self, lo: PointLike, hi: PointLike) -> list[int]:
        """The entities in a box, by their `Body` or else their `Persistent`, in order. `hi` is excluded."""
        found = self.bodies.in_box(lo, hi)
        return sorted(found + self.entities.placed_in(lo, hi)) if "entities" in vars(self) else found

    def entities_in_chunk(self, coord: VoxelLike) -> list[int]:
        """`entities_in` for the chunk at a chunk coordinate."""
        lo = [part * self.chunk_size for part in checks.voxel(coord, "coord")]
        return self.entities_in(lo, [part + self.chunk_size for part in lo])

    @uninterrupted
    def attach_bullet(
        self, physics: Any, *, margin: float = 2.0, friction: float = 0.8, mask: Any = None
    ) -> Colliders:
        """Keep shapes of the terrain in a `BulletWorld`, near its moving bodies. See `Colliders`.

        Args:
            physics: The game's `BulletWorld`, which the game goes on stepping.
            margin: How many voxels around each body to have shapes for, at most 32.
            friction: The terrain's.
            mask: The terrain's collide mask, a `BitMask32`; all bits by default.
        """
        from voxelecs.features.physics.colliders import Colliders

        self._check()
        return Colliders(self, physics, margin, friction, mask)

    # Saved entities

    @functools.cached_property
    def entities(self) -> Entities:
        """The entities that have a `Persistent`, by id, and their signals: see `Entities`."""
        from voxelecs.features.entities.entities import Entities

        return self.resource(Entities)

    def persist(
        self,
        kind: type[_R],
        name: str | None = None,
        *,
        version: int = 0,
        migrate: Callable[[dict[str, Any], int], dict[str, Any]] | None = None,
    ) -> type[_R]:
        """Have a component saved with each entity that has a `Persistent`. It returns the class.

        Args:
            kind: A dataclass. Its values are checked against its annotations.
            name: What the save calls it; by default the class's own name. Keep it if you rename the class.
            version: Raise it when a saved component needs more than defaults for the fields that it lacks.
            migrate: Called as `migrate(fields, version)` with the dict and the version of an older
                component. It returns the fields of the current version.
        """
        from voxelecs.features.entities.entities import persist

        self._check()
        _ = self.entities
        return persist(self, kind, name, version, migrate)

    # Block updates

    @property
    def rules(self) -> Rules:
        """Scheduled ticks, random ticks, neighbour-changed calls, falling and spreading: see `Rules`."""
        from voxelecs.features.block_updates.rules import Rules

        return self.resource(Rules)

    # Saving and closing

    def save(self) -> Future[None]:
        """Start to save. The future is done, with no tick needed, when all earlier edits are on disk.

        It raises `StorageError` if they could not be written; they then stay in memory, to be tried again.
        With no `path` they go to a temporary file, which `saves.backup` can copy.
        """
        self._check()
        return self._editor.saver.save()

    def close(self, *, save: bool = True) -> None:
        """Save, cancel all work, delete the chunk entities and detach. Twice is harmless.

        `on_unloaded` fires first for every chunk that has arrived, and what its handlers edit is saved.

        Args:
            save: False gives up the edits that are not yet on disk.

        Raises:
            StorageError: If the edits cannot be written. The world then stays open.
        """
        if not self.closed:
            self._check()
            lifetime.close_world(self, checks.flag(save, "save"), self._detach)

    @property
    def closed(self) -> bool:
        """Whether `close` has been called, or this is a forked child's copy of the world."""
        return self._context.thread is None

    def _detach(self) -> None:
        if self._attachment is not None:
            self._attachment.close()
        self._attachment = self._base = None

    def __enter__(self) -> VoxelWorld:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "closed" if self.closed else f"{len(self.chunks)} chunks"
        return f"<VoxelWorld of {self.generator.name}, seed {self.seed}: {state}>"
