"""What file names say: the series that a shard belongs to, and its number there."""

import re
from typing import NamedTuple

from recordkit import storage

_SHARD = re.compile(r"(?P<series>.*)-(?P<index>\d{3,9})-of-(?P<total>\d{3,9})(?P<suffix>(\.[^/]*)?)")


class ShardName(NamedTuple):
    series: str
    number: int
    total: int
    suffix: str = ""
    digits: int = 5

    def __str__(self) -> str:
        return f"{self.series}-{self.number:0{self.digits}}-of-{self.total:0{self.digits}}{self.suffix}"

    @property
    def pattern(self) -> str:
        """The glob that matches every shard of the series."""
        return f"{storage.escape(self.series)}-{'?' * self.digits}-of-{self.total:0{self.digits}}{self.suffix}"


def parse_shard_name(path: str) -> ShardName | None:
    match = _SHARD.fullmatch(path)
    if match is None:
        return None
    return ShardName(match["series"], int(match["index"]), int(match["total"]), match["suffix"], len(match["total"]))


def series_of(path: str) -> str:
    """The path without its shard number, which all shards of a series share."""
    if shard := parse_shard_name(path):
        return shard.series
    folder, slash, name = path.rpartition("/")
    return folder + slash + re.sub(r"[-_.]?\d*(\.[a-zA-Z]+)*$", "", name[-255:])
