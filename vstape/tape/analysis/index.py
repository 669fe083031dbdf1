"""The stored analysis: an SQLite file that maps keys, made from content, to bytes."""

import os
import sqlite3
import threading
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from vstape.errors import TapeError
from vstape.files import cache_folder

APPLICATION = int.from_bytes(b"TAPE")
VERSION = 1
SUFFIX = ".tapeindex"
SCHEMA = f"""
    PRAGMA page_size = 16384;
    BEGIN IMMEDIATE;
    PRAGMA application_id = {APPLICATION};
    PRAGMA user_version = {VERSION};
    CREATE TABLE IF NOT EXISTS entries (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL, crc INTEGER NOT NULL);
    COMMIT;
"""

# Closing any handle on a file drops the process's POSIX locks on it, so nothing here overlaps within a process.
_lock = threading.Lock()


def default_folder() -> Path:
    return cache_folder() / "indexes"


def default_path(clip: str) -> Path:
    """Entries are keyed by content, so two clips that share a description can safely share a file."""
    return default_folder() / f"{clip}{SUFFIX}"


def earlier_paths(clip: str) -> list[Path]:
    """The first release put the clip's length in the name too."""
    return sorted(default_folder().glob(f"{clip}-*{SUFFIX}"))


class Index:
    """A cache: when it cannot be read or written, `warn` is told once and the caller carries on without it."""

    def __init__(self, path: Path, warn: Callable[[str], None], earlier: Sequence[Path] = ()) -> None:
        self.path, self._warn = path.expanduser().absolute(), warn
        self.earlier = [Index(other, warn) for other in earlier]
        """Other files that may know what this one does not."""
        self._warned = False
        if self.path.is_dir():
            raise TapeError(f"index {self.path} is a folder; give the path of a file")
        with _lock:
            try:
                with self.path.open("rb") as file:
                    header = file.read(72)
            except OSError:
                header = b""
        # Read by hand, because SQLite may write to a database just by opening it.
        if header and not (header.startswith(b"SQLite format 3\0") and int.from_bytes(header[68:]) == APPLICATION):
            if self.path.parent != default_folder().absolute():
                raise TapeError(f"{self.path} is not a vstape index; choose another path, or delete the file")
        elif (version := int.from_bytes(header[60:64])) > VERSION:
            raise TapeError(f"{self.path} is in index format {version}; upgrade vstape, or choose another path")

    def _run(self, action: Callable[[sqlite3.Connection], list]) -> list:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=60)) as connection, connection:
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'entries'").fetchone():
                connection.executescript(SCHEMA)
            return action(connection)

    def _attempt(self, action: Callable[[sqlite3.Connection], list]) -> list:
        with _lock:
            try:
                try:
                    return self._run(action)
                except sqlite3.DatabaseError as error:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (
                        sqlite3.SQLITE_CORRUPT,
                        sqlite3.SQLITE_NOTADB,
                    ):
                        raise
                    self._warn(f"the index {self.path} is corrupt, and is being rebuilt")
                    os.truncate(self.path, 0)
                    return self._run(action)
            except (OSError, sqlite3.Error) as error:
                if not self._warned:
                    self._warn(f"cannot use the index {self.path} ({error}); the analysis goes on without it")
                self._warned = True
                return []

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The entries that are present and intact."""
        query = f"SELECT key, CAST(value AS BLOB), crc FROM entries WHERE key IN ({','.join('?' * len(keys))})"
        rows = self._attempt(lambda connection: connection.execute(query, keys).fetchall())
        intact = {key: value for key, value, crc in rows if value and zlib.crc32(key + value) == crc}
        if len(intact) < len(rows):
            self._warn(f"the index {self.path} has corrupt entries, which are being rebuilt")
        return intact

    def put(self, entries: dict[bytes, bytes]) -> None:
        rows = [(key, value, zlib.crc32(key + value)) for key, value in entries.items()]
        self._attempt(
            lambda connection: connection.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows).fetchall()
        )
