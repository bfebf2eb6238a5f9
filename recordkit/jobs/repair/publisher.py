"""Publishing repaired files."""

from __future__ import annotations

import itertools
import re

import msgspec

from recordkit import storage
from recordkit.formats import manifest, naming, pack
from recordkit.formats.files import RecordFile
from recordkit.jobs.inputs import Inputs
from recordkit.jobs.repair.file import Repaired, RepairTask
from recordkit.jobs.staging import Staging, files_of_series


class Publisher:
    """Gives each copy its file's place below the inputs' common folder, and brings the side files along."""

    def __init__(self, inputs: Inputs, staging: Staging, overwrite: bool) -> None:
        self.inputs, self.staging, self._overwrite = inputs, staging, overwrite
        parents = [storage.absolute(storage.parent(file.path)).split("/") for file in inputs.files]
        depth = sum(1 for _ in itertools.takewhile(lambda names: len(set(names)) == 1, zip(*parents, strict=False)))
        self._folders = {
            file.path: "/".join(parts[depth:]) or "." for file, parts in zip(inputs.files, parents, strict=True)
        }
        self._side_files: dict[str, bytes] = {}
        self._replaced = staging.existing(self._target(file) for file in inputs.files)
        self._manifests: dict[str, manifest.Manifest] = {}
        for below in dict.fromkeys(self._folders[file.path] for file in inputs.files if not file.is_recordio):
            folder = storage.join(staging.folder, below)
            listed = self._manifests[below] = manifest.read(folder) or manifest.Manifest()
            series = {_series(file) for file in inputs.files if self._folders[file.path] == below}
            self._replaced += [storage.join(below, name) for name in files_of_series(folder, series, listed)]
            listed.series = {name: entry for name, entry in listed.series.items() if name not in series}
        staging.refuse_to_replace(self._replaced, inputs.schemas, overwrite)

    def publish(self, tasks: list[RepairTask], results: list[Repaired]) -> None:
        moves, originals = [], {}
        for number, (task, result) in enumerate(zip(tasks, results, strict=True)):
            file, below = task.span.file, self._folders[task.span.file.path]
            if not result.outcome.written:
                continue
            moves.append((str(number), self._target(file)))
            if result.shard is None:
                moves.append((f"{number}.idx", naming.index_path(self._target(file), True)))
                self._add_pack_side_files(task, result)
                continue
            folder = storage.parent(file.path)
            if folder not in originals:
                originals[folder] = self._original_series(folder)
                self._add_label_map(task)
            original = originals[folder].get(_series(file), manifest.Series([]))
            series = self._manifests[below].series.setdefault(
                _series(file), msgspec.structs.replace(original, shards=[])
            )
            series.shards.append(result.shard)
        changed = [
            name
            for name in self.staging.existing(self._side_files)
            if storage.read_bytes(storage.join(self.staging.folder, name)) != self._side_files[name]
        ]
        self.staging.refuse_to_replace(changed, self.inputs.found.label_maps.values(), self._overwrite)
        for below, listed in self._manifests.items():
            if listed.series:
                self._side_files[storage.join(below, manifest.FILE_NAME)] = listed.to_json()
        moves += [
            (self.staging.write(f"side-{n}", data), name) for n, (name, data) in enumerate(self._side_files.items())
        ]
        self.staging.publish(moves, self._replaced)

    def _target(self, file: RecordFile, path: str | None = None) -> str:
        return storage.join(self._folders[file.path], storage.name(path or file.path))

    def _original_series(self, folder: str) -> dict[str, manifest.Series]:
        is_readable = any(storage.parent(path) == storage.join(folder, ".") for path in self.inputs.found.listed)
        listed = manifest.read(folder) if is_readable else None
        return listed.series if listed else {}

    def _add_label_map(self, task: RepairTask) -> None:
        file, labels = task.span.file, task.span.policy.label_map
        if path := self.inputs.found.label_maps.get(storage.parent(file.path)):
            is_shifted = labels is not None and labels != self.inputs.label_map(file)
            self._side_files[self._target(file, path)] = (
                labels.to_pbtxt() if labels and is_shifted else storage.read_bytes(path)
            )

    def _add_pack_side_files(self, task: RepairTask, result: Repaired) -> None:
        file = task.span.file
        if stated := pack.read_property(file):
            count = result.highest_label + 1 or stated.classes
            text = re.sub(r"\d+", str(count), storage.read_text(stated.path), count=1)
            self._side_files[self._target(file, stated.path)] = text.encode()
        if task.label_shift >= 0 and storage.is_file(names := pack.class_names_path(file.path)):
            self._side_files[self._target(file, names)] = b"\n" * task.label_shift + storage.read_bytes(names)


def _series(file: RecordFile) -> str:
    name = storage.name(file.path)
    return shard.series if (shard := naming.parse_shard_name(name)) else name
