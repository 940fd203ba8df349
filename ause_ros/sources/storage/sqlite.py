"""rosbag2's sqlite3 files."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from ause_ros.core.errors import InputError
from ause_ros.sources.storage.base import DAMAGE, Place, Storage


class Sqlite(Storage):
    """A message's place is its row."""

    def read(self, places: Iterable[Place]) -> Iterator[bytes | InputError]:
        with closing(self._open()) as database:
            for place in places:
                try:
                    query = "SELECT CAST(data AS BLOB) FROM messages WHERE id = ?"
                    yield database.execute(query, (place.block,)).fetchall()[0][0] or b""
                except DAMAGE as error:
                    yield InputError(f"{self.file} is damaged at row {place.block}: {error}")

    def _index(self) -> None:
        with closing(self._open()) as database:
            topics = self._topics(database)
            for row, topic in database.execute("SELECT id, topic_id FROM messages ORDER BY id"):
                if topic in topics:
                    self.places[topics[topic]].append(Place(row))

    def _salvage(self) -> None:
        """Row by row, with its data: a cursor reads ahead, and would lose the last whole message."""
        query = "SELECT id, topic_id, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        with closing(self._open()) as database:
            topics, row = self._topics(database), -1
            # In a damaged file, the rows may go round in a circle.
            while (found := database.execute(query, (row,)).fetchone()) and found[0] > row:
                row, topic, _ = found
                if topic in topics:
                    self.places[topics[topic]].append(Place(row))

    def _topics(self, database: sqlite3.Connection) -> dict[int, str]:
        rows = database.execute("SELECT id, name, type FROM topics").fetchall()
        return {number: str(name) for number, name, kind in rows if self._wants(str(name), str(kind))}

    def _open(self) -> sqlite3.Connection:
        # A recorder that was killed leaves its last messages in a log, which `immutable` would miss.
        mode = "mode=ro" if Path(f"{self.file}-wal").exists() else "immutable=1"
        database = sqlite3.connect(f"{self.file.as_uri()}?{mode}", uri=True, check_same_thread=False)
        if not self.whole:
            database.execute("PRAGMA writable_schema = ON")  # tolerates a file that is too short
        return database
