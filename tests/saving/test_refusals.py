import contextlib
import os
import sqlite3

import pytest

from voxelecs import DamagedChunk, Empty, Flat, Generator, StorageError, VoxelWorld
from voxelecs.voxels.saving import format
from voxelecs.voxels.saving.migrations import MIGRATIONS
from voxelecs.voxels.saving.report import examine


@contextlib.contextmanager
def refused(path, cause):
    before = {file: file.read_bytes() for file in path.parent.iterdir() if file.is_file()}
    with pytest.raises(StorageError, match=cause):
        yield
    assert {file: file.read_bytes() for file in path.parent.iterdir() if file.is_file()} == before


@pytest.fixture
def saved(make_world, path):
    """Chunk (0, 0, 0) and (1, 0, 0) are saved chunks, and (6, 0, 0) has two rows of pending writes."""
    with make_world(path=path, seed=5) as world:
        world[0:32, 0, 0]
        world[0, 0, 0] = world[16, 0, 0] = world[100, 0, 0] = "dirt"
        world.notes.update(first=1, second=2)
        world.save().result()
        world[101, 0, 0] = "dirt"


@pytest.mark.parametrize("content", [b"x", b"dear diary\n" * 500, bytes(8192), b"SQLite format 3\0"])
def test_another_kind_of_file_is_refused(path, content):
    path.write_bytes(content)
    with refused(path, "another kind of file"):
        VoxelWorld(Flat(), path=path)


def test_another_programs_database_is_not_even_checkpointed(path):
    source = path.with_name("source.db")
    with contextlib.closing(sqlite3.connect(source)) as other:
        other.executescript("PRAGMA journal_mode = WAL; CREATE TABLE songs (name)")
        for suffix in ("", "-wal"):
            path.with_name(path.name + suffix).write_bytes(
                source.with_name(source.name + suffix).read_bytes()
            )
    with refused(path, "another kind of file"):
        VoxelWorld(Flat(), path=path)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 3", "version 3, is newer"),
        ("UPDATE meta SET value = '\"0x6\"' WHERE key = 'seed'", "header is damaged"),
        ("UPDATE blocks SET name = '\"dirx\"' WHERE name = '\"dirt\"'", "header is damaged"),
        ("DELETE FROM meta WHERE key = 'chunk_size'", "header cannot be used"),
        ("DROP TABLE blocks", "no such table"),
        ("CREATE TRIGGER t AFTER INSERT ON chunks BEGIN DELETE FROM notes; END", "triggers"),
    ],
)
def test_a_newer_or_altered_save_is_refused(saved, path, sql, statement, cause):
    sql(statement)
    with refused(path, cause):
        VoxelWorld(path=path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seed": 0}, "seed 5, not 0"),
        ({"chunk_size": 32}, "chunk_size 16, not 32"),
        ({"generator": Empty()}, "'voxelecs.Flat' version 1, not 'voxelecs.Empty'"),
        ({"generator": Flat(4)}, "height=0, not 4"),
        ({"bounds": ((0, 0, 0), (9, 9, 9))}, "bounds"),
    ],
)
def test_arguments_that_contradict_the_save_are_refused(saved, path, options, cause):
    with refused(path, cause):
        VoxelWorld(path=path, **options)
    assert VoxelWorld(path=path).seed == 5


def test_a_games_generator_must_be_given_again_in_the_same_version(path):
    def hills(out, region):
        out[:] = 1

    VoxelWorld(Generator(hills, version=2), path=path).close()
    with refused(path, "pass the generator.*'hills' version 2"):
        VoxelWorld(path=path)
    with refused(path, "version 2, not 'hills' version 3"):
        VoxelWorld(Generator(hills, version=3), path=path)


def test_a_missing_folder_is_refused_and_a_failed_start_leaves_no_file(path):
    with refused(path, "folder .* does not exist"):
        VoxelWorld(Flat(), path=path.parent / "nowhere" / "w.db")
    with refused(path, "it is a folder"):
        VoxelWorld(Flat(), path=path.parent)
    with pytest.raises(ValueError, match="granite"):
        VoxelWorld(Flat(block="granite"), path=path)
    assert not list(path.parent.iterdir())


SECOND_WRITER = """
import pathlib, sys
from voxelecs import StorageError
from voxelecs.voxels.saving.store import Store
from voxelecs import Empty, VoxelWorld
for attempt in (Store, lambda path: VoxelWorld(Empty()).saves.backup(path).result()):
    try:
        attempt(pathlib.Path(sys.argv[1]))
    except StorageError as error:
        print(error)
"""


def test_a_second_writer_is_refused_here_and_in_another_program(saved, path, python):
    world = VoxelWorld(path=path)
    os.link(path, path.with_name("link.db"))
    for name in (path, path.with_name("link.db")):
        with pytest.raises(StorageError, match="another world in this program"):
            VoxelWorld(path=name)
    assert python("-c", SECOND_WRITER, path).stdout.count("another program has it open") == 2
    world.close()
    assert VoxelWorld(path=path)[0, 0, 0] == 2


READ_ONLY = """
import os, pathlib, tempfile
from voxelecs import Flat, StorageError, VoxelWorld
from voxelecs.voxels.saving.report import examine
with tempfile.TemporaryDirectory() as folder:
    path = pathlib.Path(folder, "w.db")
    VoxelWorld(Flat(), path=path).close()
    before, user = path.read_bytes(), os.geteuid()
    cases = (0o555, 0o666, "w.db"), (0o555, 0o666, "new.db"), (0o777, 0o444, "w.db")
    for folder_mode, file_mode, name in cases:
        os.chmod(folder, folder_mode), os.chmod(path, file_mode)
        if user == 0:  # to whom nothing is read-only
            os.setreuid(65534, 65534) if os.fork() == 0 else None
        if user or os.geteuid():
            try:
                VoxelWorld(Flat(), path=path.with_name(name))
            except StorageError as error:
                print(str(error).rpartition(" is ")[2], examine(path).problems, flush=True)
            finally:
                user or os._exit(0)
        else:
            os.wait()
    print(path.read_bytes() == before, os.listdir(folder))
"""


@pytest.mark.skipif(os.name != "posix", reason="it needs POSIX permissions")
def test_a_read_only_folder_or_file_is_refused_and_can_still_be_examined(python):
    result = python("-c", READ_ONLY)
    assert result.stdout.splitlines() == ["read-only []"] * 3 + ["True ['w.db']"], result.stderr


@pytest.mark.skipif(os.name != "nt", reason="only Windows has this attribute; the test above covers the rest")
def test_a_file_with_the_read_only_attribute_is_refused_and_can_still_be_examined(make_world, path):
    make_world(path=path).close()
    path.chmod(0o444)
    with refused(path, "the file is read-only"):
        VoxelWorld(path=path)
    assert examine(path).problems == []


DAMAGE = {
    "body": ((0, 0, 0), "UPDATE chunks SET body = zeroblob(length(body)) WHERE x = 0"),
    "type": ((0, 0, 0), "UPDATE chunks SET body = 7 WHERE x = 0"),
    "swapped": (
        (0, 0, 0),
        "UPDATE chunks SET (body, checksum) = (SELECT body, checksum FROM chunks WHERE x = 1) WHERE x = 0",
    ),
    "lost row": ((0, 0, 0), "DELETE FROM chunks WHERE x = 0"),
    "lost pending row": ((6, 0, 0), "DELETE FROM chunks WHERE x = 6 AND save = 1"),
    "pending order": ((6, 0, 0), "UPDATE chunks SET save = 9 WHERE x = 6 AND save = 1"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_chunk_is_reported_and_kept_until_it_is_discarded(saved, make_world, path, sql, kind):
    coord, statement = DAMAGE[kind]
    sql(statement)
    rows, x, errors = sql("SELECT * FROM chunks"), 16 * coord[0], []
    with make_world(path=path, light=False) as world:
        world.on_error.connect(errors.append)
        world.add_viewer((x, 0, 0), 16, meshes=False)
        with pytest.raises(DamagedChunk):
            world.settle()
        assert [tuple(event.coord) for event in errors] == [coord]
        assert world[16, 0, 0] == world.blocks["dirt"]
        world[x : x + 16, 0:16, 0:16] = "sand"
        with pytest.raises(StorageError, match="damaged"):
            world[x, 0, 0]
    assert set(rows) < set(sql("SELECT * FROM chunks"))
    assert [problem.partition(":")[0] for problem in examine(path).problems] == [f"chunk {coord}"]
    with make_world(path=path, light=False) as world:
        world.add_viewer((x, 0, 0), 16, meshes=False)
        with pytest.raises(DamagedChunk):
            world.settle()
        world.saves.discard(coord)
        world.settle()
        assert world.peek(x, 0, 0) == 0
    assert examine(path).problems == []


@pytest.mark.parametrize("table", ["catalog", "sqlite_autoindex_chunks_1"])
def test_damage_to_one_list_of_the_chunks_hides_none(saved, path, sql, table):
    [(page,)], [(size,)] = (
        sql("SELECT rootpage FROM sqlite_master WHERE name = ?", table),
        sql("PRAGMA page_size"),
    )
    with open(path, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    assert examine(path).problems
    world = VoxelWorld(path=path)
    assert world[50, 0, 0] == 0
    with contextlib.nullcontext() if table == "catalog" else pytest.raises(DamagedChunk):
        assert world[0, 0, 0] == world.blocks["dirt"]


def test_a_damaged_note_spoils_only_itself(saved, path, sql):
    sql("UPDATE notes SET value = CAST(x'ff' AS TEXT) WHERE key = 'game:first'")
    assert len(examine(path).problems) == 1
    with VoxelWorld(path=path) as world:
        assert (sorted(world.notes), world.notes["second"]) == (["first", "second"], 2)
        with pytest.raises(StorageError, match="first"):
            world.notes.get("first")
        del world.notes["first"]
    assert examine(path).problems == []


def test_an_old_save_is_migrated_wholly_or_not_at_all(saved, path, sql, monkeypatch):
    def to_three(connection):
        connection.execute("INSERT INTO notes VALUES (?, ?, ?)", format.text_row("game:third", "3"))

    monkeypatch.setattr(format, "VERSION", 4)
    monkeypatch.setitem(MIGRATIONS, 2, to_three)
    monkeypatch.setitem(MIGRATIONS, 3, lambda connection: connection.execute("NONSENSE"))
    with refused(path, "cannot upgrade"):
        VoxelWorld(path=path)
    MIGRATIONS[3] = lambda connection: connection.execute("CREATE TABLE extra (x)")
    with refused(path, "seed"):
        assert "'third'" in examine(path).facts["notes"]
        VoxelWorld(path=path, seed=6)
    VoxelWorld(path=path).close(save=False)
    assert sql("PRAGMA user_version") == [(4,)]
    world = VoxelWorld(path=path)
    assert (world.notes["third"], world[0, 0, 0]) == (3, world.blocks["dirt"])
