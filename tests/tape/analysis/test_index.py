import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from vstape.errors import TapeError
from vstape.tape.analysis.index import Index, default_path

WRITER = """
import itertools, sys
from pathlib import Path
from vstape.tape.analysis.index import Index
index = Index(Path(sys.argv[1]), sys.exit)
for batch in itertools.islice(itertools.count(), int(sys.argv[3])):
    index.put({f"{sys.argv[2]} {batch} {i}".encode(): bytes([i]) * 1600 for i in range(16)})
    print(batch, flush=True)
"""


def filled(path, warnings):
    index = Index(path, warnings.append)
    entries = {b"key %d" % i: bytes([i]) * 1600 for i in range(200)}
    index.put(entries)
    return index, entries


def test_four_processes_fill_one_index(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "index", str(i), "20"]) for i in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    keys = [f"{i} {batch} 7".encode() for i in range(4) for batch in range(20)]
    assert Index(tmp_path / "index", pytest.fail).get(keys) == dict.fromkeys(keys, b"\7" * 1600)


@pytest.mark.parametrize("after", [0, 3, 11])
def test_a_kill_loses_nothing_that_was_written(tmp_path, after):
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, tmp_path / "index", "0", "9999"], stdout=subprocess.PIPE
    ) as writer:
        for _ in range(after + 1):
            writer.stdout.readline()
        writer.kill()
    keys = [f"0 {batch} 15".encode() for batch in range(after + 1)]
    assert len(Index(tmp_path / "index", pytest.fail).get(keys)) == len(keys)


@pytest.mark.parametrize("seed", range(12))
def test_a_corrupt_index_gives_no_wrong_answer_and_is_rebuilt(tmp_path, seed):
    path, warnings, rng = tmp_path / "index", [], random.Random(seed)
    _, entries = filled(path, warnings)
    data = bytearray(path.read_bytes())
    start = rng.choice([100, rng.randrange(100, len(data) - 20_000)])
    data[start : start + 20_000 if seed % 3 else None] = rng.randbytes(20_000)
    path.write_bytes(data)
    index = Index(path, warnings.append)
    assert index.get(list(entries)).items() < entries.items()
    index.put(entries)
    assert index.get(list(entries)) == entries
    assert "rebuilt" in warnings[0]


def test_garbage_in_our_own_cache_is_rebuilt():
    path, warnings = default_path("garbage"), []
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"\0" * 5000)
    index, entries = filled(path, warnings)
    assert index.get(list(entries)) == entries
    assert "rebuilt" in warnings[0]


@pytest.mark.parametrize("kind", ["text", "database", "newer"])
def test_a_file_that_is_not_ours_is_left_untouched(tmp_path, kind):
    path = tmp_path / "precious"
    if kind == "text":
        path.write_text("my notes")
    else:
        if kind == "newer":
            filled(path, [])
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript("PRAGMA user_version = 2; CREATE TABLE more (a)")
    before = path.read_bytes()
    with pytest.raises(TapeError, match="upgrade" if kind == "newer" else "not a vstape index"):
        Index(path, pytest.fail)
    assert path.read_bytes() == before


def test_a_disk_that_cannot_be_written_costs_only_the_cache(tmp_path):
    (tmp_path / "file").touch()
    warnings = []
    index, entries = filled(tmp_path / "file" / "index", warnings)
    assert index.get(list(entries)) == {}
    assert len(warnings) == 1


def test_a_full_disk_keeps_what_was_stored(tmp_path, monkeypatch):
    warnings, connect = [], sqlite3.connect
    index, entries = filled(tmp_path / "index", warnings)

    def cramped(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    monkeypatch.setattr(sqlite3, "connect", cramped)
    index.put({b"more": bytes(100_000)})
    assert "full" in warnings[0]
    assert index.get([*entries, b"more"]) == entries
