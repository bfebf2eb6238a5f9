"""Publishing repaired files: each gets its place below the inputs' common folder, and its side files."""

from __future__ import annotations

import itertools
import re

from msgspec.structs import replace

from recordkit import storage
from recordkit.containers.files import RecordFile
from recordkit.containers.names import index_path
from recordkit.engine.staging import Staging, files_of_series, refuse_to_delete_shards
from recordkit.jobs.repair.file import Repaired, RepairTask
from recordkit.layout import manifest, naming
from recordkit.layout.packs import class_names_path, read_property
from recordkit.sources.inputs import Inputs


class Publisher:
    def __init__(self, inputs: Inputs, staging: Staging, overwrite: bool) -> None:
        """Raises before any work is done if the output may not be replaced."""
        self.inputs, self.staging, self._overwrite = inputs, staging, overwrite
        parents = [storage.absolute(storage.parent(file.path)).split("/") for file in inputs.files]
        depth = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, zip(*parents, strict=False))))
        self._folders = {
            file: "/".join(parts[depth:]) or "." for file, parts in zip(inputs.files, parents, strict=True)
        }
        self._side_files: dict[str, bytes] = {}
        self._replaced = staging.existing(map(self._target, inputs.files))
        self._manifests: dict[str, manifest.Manifest] = {}
        shards = sorted((file for file in inputs.files if not file.is_recordio), key=self._folders.__getitem__)
        for below, files in itertools.groupby(shards, self._folders.__getitem__):
            self._make_room(below, list(files))
        staging.refuse_to_replace(self._replaced, inputs.schemas, overwrite)

    def publish(self, tasks: list[RepairTask], results: list[Repaired]) -> None:
        moves = []
        for task, result in zip(tasks, results, strict=True):
            file, staged = task.span.file, storage.name(task.target or "")
            if not result.outcome.written:
                continue
            moves.append((staged, self._target(file)))
            if result.shard is None:
                moves.append((f"{staged}.idx", index_path(self._target(file), True)))
                self._add_pack_side_files(task, result)
            else:
                series = self._manifests[self._folders[file]].series[_series(file)]
                series.shards.append(result.shard)
                self._add_label_map(task)
        label_maps = self.inputs.found.label_maps.values()
        self.staging.refuse_to_replace(self.staging.differing(self._side_files), label_maps, self._overwrite)
        for below, listed in self._manifests.items():
            for series in listed.series.values():
                series.shards.sort(key=lambda shard: shard.file)
                series.left_out = sorted(set(series.left_out) - {shard.file for shard in series.shards})
            if listed.shards():
                self._side_files[storage.join(below, manifest.FILE_NAME)] = listed.to_json()
        for number, (name, content) in enumerate(self._side_files.items()):
            moves.append((self.staging.write(f"side-{number}", content), name))
        self.staging.publish(moves, self._replaced)

    def _target(self, file: RecordFile, path: str | None = None) -> str:
        return storage.join(self._folders[file], storage.name(path or file.path))

    def _make_room(self, below: str, files: list[RecordFile]) -> None:
        """An earlier series of the same name goes, but for the shards that are siblings of these."""
        folder, names = storage.join(self.staging.folder, below), {storage.name(file.path) for file in files}
        listed = self._manifests[below] = manifest.read(folder) or manifest.Manifest()
        siblings = set(map(_pattern, names))
        stale = [
            name
            for name in files_of_series(folder, map(_series, files), listed)
            if name in names or _pattern(name) not in siblings
        ]
        refuse_to_delete_shards(folder, set(stale) - names, listed)
        self._replaced += [storage.join(below, name) for name in stale]
        gone = {*stale, *names}
        is_listed = any(self.inputs.found.listing(file.path) for file in files)
        originals = (is_listed and manifest.read(storage.parent(files[0].path))) or manifest.Manifest()
        for name, members in itertools.groupby(sorted(files, key=_series), _series):
            earlier, original = (of.series.get(name, manifest.Series([])) for of in (listed, originals))
            listed.series[name] = replace(
                original,
                shards=[shard for shard in earlier.shards if shard.file not in gone],
                left_out=sorted({*earlier.left_out, *original.left_out, *(storage.name(f.path) for f in members)}),
            )

    def _add_label_map(self, task: RepairTask) -> None:
        file, labels = task.span.file, task.span.policy.label_map
        path = self.inputs.found.label_maps.get(storage.parent(file.path))
        if path and (target := self._target(file, path)) not in self._side_files:
            is_shifted = labels != self.inputs.label_map(file)
            self._side_files[target] = labels.to_pbtxt() if labels and is_shifted else storage.read_bytes(path)

    def _add_pack_side_files(self, task: RepairTask, result: Repaired) -> None:
        file = task.span.file
        if stated := read_property(file):
            count = result.highest_label + 1 or stated.classes
            text = re.sub(r"\d+", str(count), storage.read_text(stated.path), count=1)
            self._side_files[self._target(file, stated.path)] = text.encode()
        if task.label_shift >= 0 and storage.is_file(names := class_names_path(file.path)):
            self._side_files[self._target(file, names)] = b"\n" * task.label_shift + storage.read_bytes(names)


def _series(file: RecordFile) -> str:
    name = storage.name(file.path)
    return shard.series if (shard := naming.parse_shard_name(name)) else name


def _pattern(name: str) -> str:
    return shard.pattern if (shard := naming.parse_shard_name(name)) else name
