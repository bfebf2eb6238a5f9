"""What file names say: the series that a shard belongs to, and its number there."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from recordkit import storage

_HUB_HASH = r"(?:-[0-9a-f]{16}(?=\.parquet$))?"  # Older versions of Hugging Face's `datasets` add one.
_SHARD = re.compile(rf"(?P<series>.*)-(?P<index>\d{{3,9}})-of-(?P<total>\d{{3,9}}){_HUB_HASH}(?P<suffix>(\.[^/]*)?)")
_PURPOSE = re.compile("train|val|test")
_MANY_NAMES_OF_ONE_LENGTH, _MANY_NAMES = 16, 64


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
    url = storage.split_url(path)
    if (match := _SHARD.fullmatch(url.path)) is None:
        return None
    series, digits = url._replace(tail="").with_path(match["series"]), len(match["total"])
    return ShardName(series, int(match["index"]), int(match["total"]), match["suffix"] + url.tail, digits)


def series_of(path: str) -> str:
    """The path without its shard number, which all shards of a series share."""
    url = storage.split_url(path)
    folder, slash, name = url.path.rpartition("/")
    shard = _SHARD.fullmatch(name)
    series = shard["series"] if shard else re.sub(r"[-_.]?\d*(\.[a-zA-Z]+)*$", "", name[-255:])
    return url.with_path(folder + slash + series)


def series_among(paths: Iterable[str]) -> dict[str, str]:
    """The series of each path. Many files with made-up names, such as YouTube-8M's `trainQk.tfrecord`, are one too."""
    series = {path: series_of(path) for path in paths}
    for has_one_length, fewest in ((True, _MANY_NAMES_OF_ONE_LENGTH), (False, _MANY_NAMES)):
        alike: dict[object, list[str]] = defaultdict(list)
        for path in series if len(series) >= fewest else ():
            if not _SHARD.fullmatch(name := storage.name(path)):
                purpose = tuple(_PURPOSE.findall(name.lower()))
                alike[storage.parent(path), storage.suffix(path), has_one_length and len(name), purpose].append(path)
        for group in alike.values():
            if len({series[path] for path in group}) >= fewest:
                start = os.path.commonprefix([storage.name(path) for path in group])  # noqa: RUF071
                series |= dict.fromkeys(group, series_of(storage.join(storage.parent(group[0]), f"{start}0")))
    return series
