"""What happens to the save's file under the game, errors of the disk, and restoring a backup."""

import contextlib
import os
import shutil
import sqlite3
import sys
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest

from tests.support.pools import Clock
from voxelecs import (
    DamagedChunk,
    Phase,
    PoolCategory,
    RawVoxels,
    ReadFailed,
    StorageError,
    ThreadPoolManager,
    VoxelWorld,
    restore_backup,
    tick,
)
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.saving import files, store
from voxelecs.voxels.saving.report import examine

posix = pytest.mark.skipif(os.name != "posix", reason="Windows does not let an open file go")
linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")
BUILT = np.random.default_rng(0).integers(1, 20, (48, 16, 16))


@pytest.fixture
def reopened(make_world, path):
    """A world whose edits are all in its file and none in memory, with a clock that the test moves."""
    with make_world(path=path) as world:
        world[0, 0, 0]
        world[0:48, 0:16, 0:16] = BUILT
    world = make_world(path=path, pool=ThreadPoolManager(0), budget_ms=None)
    world.errors, world.clock = [], Clock()
    world.on_error.connect(lambda event: world.errors.append(event.error))
    saver = world.resource(Editor).saver
    saver.clock, saver._last = world.clock, 0
    return world


def wait(world, seconds):
    world.clock.advance(seconds)
    for _ in range(10):
        tick(0)


def replaced(path):
    path.with_name("other").write_bytes(b"something else")
    os.replace(path.with_name("other"), path)


MISHAPS = {
    "replaced by": replaced,
    "moved or": lambda path: path.rename(path.with_name("moved")),
    "or deleted": lambda path: shutil.rmtree(path.parent),
}


@posix
@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_lost_file_is_told_and_the_whole_world_goes_to_another(reopened, path, tmp_path_factory, mishap):
    world, rescue = reopened, tmp_path_factory.mktemp("elsewhere") / "rescue.db"
    world[0, 0, 20] = "lamp"
    world.save().result()
    MISHAPS[mishap](path)
    with pytest.raises(StorageError, match=mishap):
        world.save().result()  # although nothing is new
    assert world.saves.unsaved
    world[0, 0, 0]
    world[1, 0, 20] = world[200, 0, 0] = world.blocks.add("new", color="red")
    world.notes["late"] = 1
    world.resource(RawVoxels).update_blobs("mine", lambda read: {(9, 9, 9): b"late"})
    world.errors.clear()
    wait(world, 5)
    assert mishap in str(world.errors[-1])
    with pytest.raises(StorageError, match="still open"):
        world.close()
    world.saves.backup(rescue).result()
    world.close(save=False)
    assert mishap != "replaced by" or path.read_bytes() == b"something else"
    assert examine(rescue).problems == []
    world = VoxelWorld(path=rescue)
    assert (world[0:48, 0:16, 0:16] == BUILT).all()
    assert [world.blocks.name(world[at]) for at in [(0, 0, 20), (1, 0, 20), (200, 0, 0)]] == [
        "lamp",
        "new",
        "new",
    ]
    assert world.notes["late"] == 1
    assert world.resource(RawVoxels).read_blobs("mine", [(9, 9, 9)]) == {(9, 9, 9): b"late"}


@posix
def test_an_idle_game_is_told_too_and_saving_goes_on_once_the_file_is_back(reopened, path):
    path.rename(away := path.with_name("away"))
    wait(reopened, 5)
    assert "moved or deleted" in str(reopened.errors[0])
    reopened[0, 0, 20] = "lamp"
    away.rename(path)
    wait(reopened, 5)
    assert not reopened.saves.unsaved
    reopened.close(save=False)
    assert VoxelWorld(path=path)[0, 0, 20] == reopened.blocks["lamp"]


@posix
def test_a_file_that_goes_during_a_commit_is_not_acknowledged(reopened, path, monkeypatch):
    write = store.EncodedSnapshot.write
    monkeypatch.setattr(store.EncodedSnapshot, "write", lambda *args: (write(*args), path.unlink()))
    reopened[0, 0, 20] = "lamp"
    assert "moved or deleted" in str(reopened.save().exception())


@pytest.mark.parametrize("contents", ["an older backup", "nothing"])
def test_a_file_that_is_written_over_is_not_mixed_with_later_saves(reopened, path, contents):
    old = path.with_name("old")
    reopened.saves.backup(old).result()
    reopened[0, 0, 20] = "lamp"
    reopened.save().result()
    path.write_bytes(written := old.read_bytes() if contents == "an older backup" else b"")
    reopened[1, 0, 20] = "lamp"
    for attempt in (reopened.save(), reopened.saves.backup(path.with_name("mixed"))):
        assert "written over" in str(attempt.exception())
    with pytest.raises(ReadFailed, match="written over"):
        reopened[0, 0, 0]
    reopened.close(save=False)
    assert path.read_bytes() == written
    assert not path.with_name("mixed").exists()


@posix
def test_a_deleted_journal_is_made_again_for_the_next_save(reopened, path):
    for block in ("lamp", "log"):
        reopened[0, 0, 20] = block
        reopened.save().result()
        files.journal_of(path).unlink()


@posix
def test_closing_leaves_alone_the_journal_of_the_file_that_has_taken_the_name(reopened, path):
    reopened[0, 0, 20] = "lamp"
    reopened.save().result()
    replaced(path)
    files.journal_of(path).unlink()
    files.journal_of(path).write_bytes(b"another program's")
    reopened.close(save=False)
    assert files.journal_of(path).exists()


@contextlib.contextmanager
def failing_reads(path, source):
    """Points the file's descriptors at something that cannot be read."""
    descriptors = [
        int(fd.name) for fd in Path("/proc/self/fd").iterdir() if fd.exists() and fd.samefile(path)
    ]
    kept, broken = [os.dup(descriptor) for descriptor in descriptors], os.open(source, os.O_RDONLY)
    for descriptor in descriptors:
        os.dup2(broken, descriptor)
    try:
        yield
    finally:
        for descriptor, copy in zip(descriptors, kept, strict=True):
            os.dup2(copy, descriptor)
        for descriptor in (*kept, broken):
            os.close(descriptor)


@linux
@pytest.mark.parametrize("source", ["/", "/proc/self/mem"], ids=["EISDIR", "EIO, which SQLite calls damage"])
@pytest.mark.parametrize("knows_region", [False, True])
def test_a_read_that_fails_is_not_damage_and_is_tried_again(
    reopened, path, monkeypatch, source, knows_region
):
    world = reopened
    monkeypatch.setattr(store, "_READ_PAUSES", ())
    world.saves.interval = None
    if knows_region:
        world[100, 0, 0]
    world.save().result()  # which empties SQLite's cache
    with failing_reads(path, source):
        for attempt in (lambda: world[0, 0, 0], lambda: world.saves.discard((0, 0, 0))):
            with pytest.raises(ReadFailed):
                attempt()
        world.add_viewer((24, 8, 8), 4, meshes=False)
        wait(world, 0)
        reported = len(world.errors)
        wait(world, 3)
        wait(world, 3)
        assert len(world.errors) == reported == world.chunks.count(Phase.FAILED) > 0
    assert {type(error) for error in world.errors} == {ReadFailed}
    assert not issubclass(ReadFailed, DamagedChunk)
    wait(world, 3)
    assert world.chunks.count(Phase.FAILED) == 0
    assert world.peek(24, 8, 8) == BUILT[24, 8, 8]


def test_far_tiles_come_back_once_the_index_can_be_read(reopened, monkeypatch):
    def failing(store):
        raise StorageError("the disk reports an error")

    monkeypatch.setattr(store.Store, "all_coords", failing)
    reopened.add_viewer((0, 0, 0), 1)
    reopened.far_distance = 64
    wait(reopened, 0)
    wait(reopened, 3)
    assert (reopened.far_distance, [type(error) for error in reopened.errors]) == (0, [ReadFailed])
    monkeypatch.undo()
    wait(reopened, 3)
    assert reopened.far_distance == 64
    assert reopened.resource(RawVoxels).knows_all_edits


@linux
def test_a_save_whose_reads_fail_is_not_called_damaged_or_written_over(reopened, path):
    reopened[0, 0, 20] = "lamp"
    with failing_reads(path, "/proc/self/mem"):
        assert "Input/output error" in str(reopened.save().exception())
    reopened.save().result()


def test_a_read_that_fails_once_is_not_even_noticed(reopened, monkeypatch):
    rows, failures = store.Database.rows, [StorageError("a hiccup")]

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        return rows(*arguments)

    monkeypatch.setattr(store.Database, "rows", flaky)
    assert reopened[0, 0, 0] == BUILT[0, 0, 0]
    assert not failures


def crash_in_a_commit(path):
    """Leaves a journal that would put the present pages back."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as file:
        file.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM chunks; DELETE FROM notes")
        file.execute("INSERT INTO notes VALUES ('filler', zeroblob(99999), 0)")
        left = path.read_bytes(), files.journal_of(path).read_bytes()
    path.write_bytes(left[0])
    files.journal_of(path).write_bytes(left[1])


@pytest.mark.parametrize("save", ["sound", "destroyed", "missing"])
def test_a_backup_is_restored_whatever_journal_lies_there(reopened, path, save):
    backup = path.with_name("backup.db")
    reopened.saves.backup(backup).result()
    reopened[0, 0, 0]
    reopened[0:48, 0:16, 0:16] = BUILT[::-1]
    reopened.close()
    crash_in_a_commit(path)
    if save != "sound":
        path.write_bytes(b"rubbish") if save == "destroyed" else path.unlink()
    before = backup.read_bytes()
    restore_backup(backup, path)
    assert sorted(os.listdir(path.parent)) == sorted([path.name, backup.name])
    assert backup.read_bytes() == before
    assert examine(path).problems == []
    assert (VoxelWorld(path=path)[0:48, 0:16, 0:16] == BUILT).all()


def test_a_restore_that_would_do_harm_is_refused(reopened, path):
    backup, text = path.with_name("backup.db"), path.with_name("notes.txt")
    reopened.saves.backup(backup).result()
    with pytest.raises(StorageError, match="a world has that file open"):
        restore_backup(backup, path)
    reopened.close()
    text.write_text("not a save")
    with contextlib.closing(sqlite3.connect(backup)) as file, file:
        file.execute("UPDATE chunks SET checksum = 0 WHERE x = 1")
    before = path.read_bytes()
    for source, cause in [(text, "another kind"), (path.with_name("none"), "not exist"), (backup, "damaged")]:
        with pytest.raises(StorageError, match=cause):
            restore_backup(source, path)
    with pytest.raises(ValueError, match="same file"):
        restore_backup(path, path)
    assert path.read_bytes() == before
    path.chmod(0o600)
    mode = path.stat().st_mode
    restore_backup(backup, path, check=False)
    assert path.stat().st_mode == mode
    assert len(examine(path).problems) == 1


def test_a_backup_that_finds_the_queue_full_is_made_later(reopened, path):
    reopened.saves.interval = None
    reopened.pool.set_limits(PoolCategory.FILE_IO, max_queued=1)
    reopened.pool.spawn(PoolCategory.FILE_IO, int)
    backup = reopened.saves.backup(path.with_name("backup.db"))
    wait(reopened, 0)
    wait(reopened, 3)
    assert backup.done()


def test_a_backup_is_synced_as_a_save_is(reopened, path, monkeypatch):
    def settings(connection):
        return [connection.execute(f"PRAGMA {name}").fetchone() for name in ("synchronous", "fullfsync")]

    seen, copy_into = [], store.Database.copy_into

    def watched(database, target, between_steps):
        seen.extend(map(settings, (database.connection, target)))
        copy_into(database, target, between_steps)

    monkeypatch.setattr(store.Database, "copy_into", watched)
    reopened.saves.backup(path.with_name("backup.db")).result()
    assert seen == [[(2,), (1,)]] * 2


@pytest.mark.parametrize(
    "name", [r"\\server\share\a.db", r"\\?\C:\games\a b#%.db", r"\\?\UNC\server\share\é.db"]
)
def test_a_windows_path_reaches_sqlite_whole_and_with_no_host(name):
    uri = urlsplit(files.uri_of(PureWindowsPath(name), "rw"))
    assert (uri.netloc, unquote(uri.path), uri.query) == ("", name, "mode=rw")
