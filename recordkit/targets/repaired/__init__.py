"""Mended copies of record files, under their own names below the inputs' common folder. `repair` writes them."""

from __future__ import annotations

import dataclasses
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import cast

from msgspec.structs import replace

from recordkit import storage
from recordkit.containers.files import RecordFile
from recordkit.containers.names import index_path
from recordkit.core.sample import Defect
from recordkit.core.text import some_of, valid_unicode
from recordkit.layout import class_list, manifest, naming, tfds
from recordkit.layout.packs import class_names_path, property_path, read_class_names, read_property
from recordkit.layout.replacing import files_of_series, refuse_to_delete_shards, refuse_to_unlist_shards
from recordkit.targets.pictures import divide_work
from recordkit.targets.repaired.plan import RepairPlan, moves_along, repair_policy
from recordkit.targets.repaired.tfds_folder import side_files_for
from recordkit.targets.repaired.writer import RepairReceipt, RepairWriter
from recordkit.targets.target import Files, Job, Piece, Publication, Target


class RepairedRecords(Target):
    """A mended copy of each shard or pack, with the side files and manifests that go with it."""

    name = "copies"
    salvages = True

    def __init__(self, job: Job, make_plan: Callable[[], RepairPlan]) -> None:
        """The audit that `make_plan` runs is put off until the output is known to be free."""
        super().__init__(job)
        self._make_plan, files = make_plan, job.inputs.files
        parents = [storage.absolute(storage.parent(file.path)).split("/") for file in files]
        depth = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, zip(*parents, strict=False))))
        self._folders = {file: "/".join(parts[depth:]) or "." for file, parts in zip(files, parents, strict=True)}
        self._side_files: dict[str, bytes] = {}
        self._replaced = self.existing(map(self._name_of, files))
        self._manifests: dict[str, manifest.Manifest] = {}
        shards = sorted((file for file in files if not file.is_recordio), key=self._folders.__getitem__)
        for below, of_folder in itertools.groupby(shards, self._folders.__getitem__):
            self._make_room(below, list(of_folder))

    def replaced(self) -> Sequence[str]:
        return self._replaced

    def plan(self) -> Sequence[Piece]:
        plan, pieces = self._make_plan(), []
        by_file: dict[str, dict[int, Defect]] = defaultdict(dict)
        for finding in plan.unwanted:
            by_file[finding.file][finding.offset or 0] = Defect(finding.rule, finding.message, other=finding.other)
        for number, part in enumerate(self.inputs.byte_ranges(whole_files=True)):
            policy, name = repair_policy(plan.policy, part.origin, plan.edits), valid_unicode(part.file.path)
            fixes = dataclasses.replace(plan.fixes, change_images=not part.file.is_recordio)
            fixes, _ = divide_work(fixes, part.origin.schema)
            path, unwanted = storage.join(self.job.staging, str(number)), by_file[name]
            pieces.append(
                Piece(part, RepairWriter(policy, fixes, part, path, plan.edits, unwanted, name in plan.with_bad_ranges))
            )
        return pieces

    def finish(self) -> Publication:
        files, copies, emptied = Files(), [], []
        for written in self.written:
            writer, result = cast(RepairWriter, written.piece.writer), cast(RepairReceipt, written.receipt)
            file, staged = writer.part.file, storage.name(writer.path)
            if not written.counts.written:
                emptied.append(file.path)
                continue
            files[self._name_of(file)] = staged
            copies.append(storage.join(self.job.folder, self._name_of(file)))
            if result.shard is None:
                files[index_path(self._name_of(file), True)] = f"{staged}.idx"
                self._add_pack_side_files(writer, result)
            else:
                self._manifests[self._folders[file]].series[_series(file)].shards.append(result.shard)
                self._add_label_map(writer)
        if emptied:
            self.job.note(f"No record is left of these, so they have no copy: {some_of(emptied)}.")
        self._side_files |= self._files_of_tfds()
        self.job.report.details |= {"edited": sum(written.receipt.edited for written in self.written), "copies": copies}
        replaced = [*self._replaced, *itertools.filterfalse(self._only_grows, self.differing(self._side_files))]
        return Publication(files | self._side_files | self._manifest_files(), replaced)

    def _only_grows(self, name: str) -> bool:
        """Whether it is a dataset_info.json to which more shards are added, as when they are repaired one by one."""
        if storage.name(name) != tfds.INFO_FILE:
            return False
        old = tfds.read_description(storage.parent(storage.join(self.job.folder, name))).shards
        new = tfds.listed_shards(json.loads(self._side_files[name]))
        return bool(old) and all(new.get(file) == shard for file, shard in old.items() if shard.records)

    def _manifest_files(self) -> dict[str, bytes]:
        """The manifest of each folder. Of the input shards, those that got no copy stay listed as left out."""
        for series in (series for listed in self._manifests.values() for series in listed.series.values()):
            series.shards.sort(key=lambda shard: shard.file)
            series.left_out = sorted(set(series.left_out) - {shard.file for shard in series.shards})
        return {
            storage.join(below, manifest.FILE_NAME): m.to_json() for below, m in self._manifests.items() if m.shards()
        }

    def _name_of(self, file: RecordFile, path: str | None = None) -> str:
        """The name in the output of a record file, or of the side file at `path`."""
        return storage.join(self._folders[file], storage.name(path or file.path))

    def _make_room(self, below: str, files: list[RecordFile]) -> None:
        """An earlier series of the same name goes, but for the shards that are siblings of these."""
        folder, names = storage.join(self.job.folder, below), {storage.name(file.path) for file in files}
        listed = self._manifests[below] = manifest.read(folder)
        siblings = set(map(_pattern, names))
        stale = [
            name
            for name in files_of_series(folder, map(_series, files), listed)
            if name in names or _pattern(name) not in siblings
        ]
        refuse_to_delete_shards(folder, set(stale) - names, listed)
        self._replaced += [storage.join(below, name) for name in stale]
        gone = {*stale, *names}
        refuse_to_unlist_shards(folder, gone, storage.parent(files[0].path))
        is_listed = any(self.inputs.found.listing(file.path) for file in files)
        originals = manifest.read(storage.parent(files[0].path)) if is_listed else manifest.Manifest()
        for name, members in itertools.groupby(sorted(files, key=_series), _series):
            earlier, original = (of.series.get(name, manifest.Series([])) for of in (listed, originals))
            listed.series[name] = replace(
                original,
                shards=[shard for shard in earlier.shards if shard.file not in gone],
                left_out=sorted({*earlier.left_out, *original.left_out, *(storage.name(f.path) for f in members)}),
            )

    def _add_label_map(self, writer: RepairWriter) -> None:
        """The label map or the labels.txt beside a shard goes with it, and its ids move with --shift-labels."""
        file, origin, labels = writer.part.file, writer.part.origin, writer.policy.label_map
        folder, is_list = storage.parent(file.path), origin.label_map is not None and origin.first_label != 1
        path = storage.join(folder, class_list.FILE_NAME) if is_list else self.inputs.found.label_maps.get(folder)
        if not path or (name := self._name_of(file, path)) in self._side_files:
            return
        if labels and labels != origin.label_map:
            self._side_files[name] = class_list.to_text(labels) if is_list else labels.to_pbtxt()
        else:
            self._side_files[name] = storage.read_bytes(path)

    def _files_of_tfds(self) -> dict[str, bytes]:
        """Those that describe the output's shards, for each folder whose own files describe the input's."""
        files: dict[str, bytes] = {}
        writers = [cast(RepairWriter, done.piece.writer) for done in self.written if done.counts.written]
        listed = {self._folders[w.part.file]: w for w in writers if w.part.origin.contents.stated_split}
        for below, writer in listed.items():
            if writer.part.origin.contents.description:
                shards = self._manifests[below].shards()
                contents = side_files_for(writer.part.origin, shards, writer.edits, self.job.report.notes)
                files |= {storage.join(below, name): data for name, data in contents.items()}
        left = {
            storage.join(storage.parent(file.path), name): None
            for file in self._folders
            for name in (tfds.INFO_FILE, tfds.FEATURES_FILE)
            if not file.is_recordio and self._name_of(file, name) not in files
        }
        if present := list(filter(storage.is_file, left)):
            self.job.note(
                "These files of TensorFlow Datasets do not describe the shards, and are not copied: "
                f"{some_of(present)}."
            )
        return files

    def _add_pack_side_files(self, writer: RepairWriter, result: RepairReceipt) -> None:
        file = writer.part.file
        if stated := read_property(file):
            count = result.highest_label + 1 or stated.classes
            text = re.sub(r"\d+", str(count), storage.read_text(stated.path), count=1)
            self._side_files[self._name_of(file, stated.path)] = text.encode()
        elif path := property_path(file):  # It cannot be read, so it gets what is known: the count, and no size.
            self._side_files[self._name_of(file, path)] = f"{result.highest_label + 1},0,0\n".encode()
        if storage.is_file(path := class_names_path(file.path)):
            self._side_files[self._name_of(file, path)] = _class_names_of_copy(writer, path)


def _class_names_of_copy(writer: RepairWriter, path: str) -> bytes:
    """A name's line is its label, so a shift adds or takes away blank lines at the start."""
    names, shift = read_class_names(writer.part.file.path), writer.edits.label_shift
    if not (shift and moves_along(names, writer.part.origin, writer.edits)):
        return storage.read_bytes(path)
    return "".join(names.get(label - shift, "") + "\n" for label in range(max(names) + shift + 1)).encode()


def _series(file: RecordFile) -> str:
    name = storage.name(file.path)
    return shard.series if (shard := naming.parse_shard_name(name)) else name


def _pattern(name: str) -> str:
    return shard.pattern if (shard := naming.parse_shard_name(name)) else name
