"""The splits of a TFDS folder that is being written: the new ones, and those that were there before."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.layout import manifest, naming
from recordkit.layout.splits import split_in
from recordkit.layout.tfds import INFO_FILE, listed_shards, read_description
from recordkit.layout.tfds_files import SPLIT_NAME, SideFiles, Split, split_entry
from recordkit.sources.parts import Part
from recordkit.targets.split_names import series_names
from recordkit.targets.target import Job


class OutputSplits:
    def __init__(self, job: Job) -> None:
        if obstacle := why_not_into(job.folder):
            raise UsageError(f"{obstacle}; choose another folder")
        self.earlier = SideFiles.read(job.folder) if storage.is_file(storage.join(job.folder, INFO_FILE)) else None
        """The dataset that is in the output folder already."""
        self._earlier_shards = listed_shards(self.earlier.info) if self.earlier else {}
        self._names: dict[str, str] = {}
        """What TFDS calls each new series."""
        plan = job.inputs
        made = list(plan.splits)[: 1 + plan.set_aside] if plan.set_aside or plan.pooled else []
        stated = {split: split if split in made else _as_stated(split, parts) for split, parts in plan.splits.items()}
        given = series_names(list(stated.values()), job.settings)
        for split, series in series_names(plan.splits, job.settings).items():
            name = re.sub(r"[^\w-]", "_", given[stated[split]])
            while name in self._names.values() or not SPLIT_NAME.fullmatch(name):
                name += "_data"
            self._names[series] = name

    def replaced_series(self) -> set[str]:
        """A split gives way to a new one of its name, whatever its shards are called."""
        new = set(self._names.values())
        names = (naming.parse_shard_name(name) for name, shard in self._earlier_shards.items() if shard.split in new)
        return {name.series for name in names if name}

    def staying(self, staying_shards: Collection[str]) -> list[Split]:
        names = {self._earlier_shards[name].split for name in staying_shards if name in self._earlier_shards}
        return [split for split in self.earlier.info["splits"] if split["name"] in names] if self.earlier else []

    def new(self, listed: manifest.Manifest) -> list[Split]:
        return [
            split_entry(split, listed.series[series].shards, f"{series}-{{SHARD_X_OF_Y}}.{{FILEFORMAT}}")
            for series, split in self._names.items()
            if series in listed.series
        ]


def why_not_into(folder: str) -> str | None:
    if storage.is_file(storage.join(folder, INFO_FILE)):
        ours, listed = manifest.read(folder).shards(), read_description(folder).shards
        if not listed or any(shard.records and name not in ours for name, shard in listed.items()):
            return f"{folder} holds a {INFO_FILE} that recordkit did not write"
    return None


def _as_stated(split: str, parts: Sequence[Part]) -> str:
    """`mnist-extra` is the split `extra`."""
    stated = {part.origin.contents.stated_split for part in parts}
    name = stated.pop() if len(stated) == 1 else None
    return name if name and split_in(name) == split_in(split) else split
