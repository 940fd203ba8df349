"""All drives of a run, in bounded memory.

When a table is full its cells double in size, and when there are too many sightings the smallest are
dropped. Where either ends up depends only on what was added, and not on the order.
"""

from ause_ros.findings.drive import Drive

MAX_CELLS = {"wrong": 1_400_000, "right": 700_000, "route": 20_000}  # by table, over all drives
MAX_LEVEL = 10  # cells of 512 m
MAX_SIGHTINGS = 120_000


class Drives(dict[str, Drive]):
    """By the prefix of their scans' names."""

    least = 1  # points of the smallest sighting that is still kept

    def merge(self, other: "Drives") -> None:
        for prefix, drive in other.items():
            self.setdefault(prefix, Drive()).merge(drive)
        self.least = max(self.least, other.least)
        self.bound()

    def replaced(self, drives: dict[str, Drive]) -> "Drives":
        """Other drives under the same `least`."""
        other = Drives(drives)
        other.least = self.least
        return other

    def bound(self) -> None:
        """Call it after adding to a drive."""
        for name, most in MAX_CELLS.items():
            tables = [getattr(drive, name) for drive in self.values()]
            for level in range(max((table.level for table in tables), default=0), MAX_LEVEL + 1):
                for table in tables:
                    table.coarsen(level)
                if sum(map(len, tables)) <= most:
                    break
        if self._sightings() > 1.1 * MAX_SIGHTINGS:
            self.tidy()

    def tidy(self) -> list[tuple[str, Drive]]:
        """Bring the sightings within their limit and into a fixed order. Returns the drives by prefix."""
        while True:
            for drive in self.values():
                drive.tidy(self.least)
            if self._sightings() <= MAX_SIGHTINGS:
                return sorted(self.items())
            self.least += self.least // 4 + 1

    def _sightings(self) -> int:
        return sum(len(chunk) for drive in self.values() for chunk in drive.chunks)
