"""`recordkit coco2tfrecord`, `voc2tfrecord` and `yolo2tfrecord`."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from msgspec.structs import replace

from recordkit import storage
from recordkit.core.errors import StorageError, UsageError
from recordkit.core.findings import Location
from recordkit.core.numbers import FLOAT32_EXACT
from recordkit.core.passed_over import report_passed_over
from recordkit.core.report import Diagnosis, Report
from recordkit.core.sample import Defect, Sample
from recordkit.core.text import plural, quoted, some_of, whole_number
from recordkit.engine.staging import Staging, files_of_series, refuse_to_delete_shards
from recordkit.jobs import losses
from recordkit.jobs.convert import series as planning
from recordkit.jobs.convert.labels import settle_label_map
from recordkit.jobs.convert.options import Keywords, Options
from recordkit.jobs.convert.shard import Receipt, Recipe, ShardTask, write_shard
from recordkit.layout import labelmap, manifest, naming
from recordkit.parallel import Runner
from recordkit.rules import catalog
from recordkit.rules.fixes import Fixes
from recordkit.rules.policy import Policy
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.detect import READERS
from recordkit.sources.unused import unused_files

if TYPE_CHECKING:
    from typing_extensions import Unpack


def coco2tfrecord(
    annotations: storage.PathLike,
    output: storage.PathLike,
    *,
    images: storage.PathLike | None = None,
    **options: Unpack[Keywords],
) -> Report:
    """Write a COCO annotation file and its images as TFRecord shards in the folder `output`.

    The keywords are the command's options. If nothing is published, RecordkitError is raised with its `report`.
    """
    return _convert("coco", annotations, output, images, None, Options(**options))


def voc2tfrecord(
    dataset: storage.PathLike,
    output: storage.PathLike,
    *,
    images: storage.PathLike | None = None,
    image_set: str | None = None,
    **options: Unpack[Keywords],
) -> Report:
    """Write a Pascal VOC folder as TFRecord shards. Otherwise as `coco2tfrecord`."""
    return _convert("voc", dataset, output, images, image_set, Options(**options))


def yolo2tfrecord(
    dataset: storage.PathLike,
    output: storage.PathLike,
    *,
    images: storage.PathLike | None = None,
    image_set: str | None = None,
    **options: Unpack[Keywords],
) -> Report:
    """Write a YOLO dataset, given as its data.yaml or its folder, as TFRecord shards. Otherwise as `coco2tfrecord`."""
    return _convert("yolo", dataset, output, images, image_set, Options(**options))


def _convert(
    kind: str,
    dataset: storage.PathLike,
    output: storage.PathLike,
    images: storage.PathLike | None,
    image_set: str | None,
    options: Options,
) -> Report:
    path = storage.as_path(dataset)
    reading = ReadOptions(
        None if images is None else storage.as_path(images), image_set, options.masks, options.keypoints
    )
    with Runner(options.jobs, options.ray, progress=not options.quiet) as runner:
        runner.start_workers()
        runner.share(*(p for p in (path, reading.images) if p and (storage.is_file(p) or storage.is_folder(p))))
        source = READERS[kind](path, reading, runner)
        runner.share(*source.image_folders())
        series = planning.named_series(source.splits, options, runner)
        with Staging(storage.as_path(output), runner, resumable=True, resume=options.resume) as staging:
            return _Conversion(f"{kind}2tfrecord", source, series, options, staging).run(runner)


class _Conversion:
    def __init__(
        self, command: str, source: Dataset, series: dict[str, list[Sample]], options: Options, staging: Staging
    ) -> None:
        self.source, self.series, self.options, self.staging = source, series, options, staging
        self.report = Report(command, notes=list(source.notes), skipped_rules=["image-damaged"] if options.fast else [])
        report_passed_over(self.report, unused_files([source]))
        self.earlier = manifest.read(staging.folder) or manifest.Manifest()
        self.others = {name: entry for name, entry in self.earlier.series.items() if name not in series}
        self.replaced = files_of_series(staging.folder, series, self.earlier)
        staging.refuse_to_replace(self.replaced, [source.path], options.overwrite or options.resume)
        self.labels, self.stored_labels = settle_label_map(
            source, options, staging.folder, bool(self.others), self.report
        )
        self.total = losses.Outcome()
        self.entries: dict[str, manifest.Series] = {}
        """Of the series of this run, still without their shards."""

    def run(self, runner: Runner) -> Report:
        for place, defect in self.source.defects:
            self._report_stray(place, defect)
        names, tasks = self._plan()
        receipts: dict[str, list[Receipt]] = {name: [] for name in self.series}
        for name, receipt in zip(names, runner.map(write_shard, tasks, "Writing shards"), strict=True):
            self.total.add(receipt.outcome, self.report)
            receipts[name].append(receipt)
        if self.source.image_advice:
            self.report.diagnoses.append(Diagnosis("wrong-image-folder", self.source.image_advice))
        self.report.details["most_boxes"] = self.total.most_boxes
        losses.judge(self.total, self.report, self.options.max_loss, self.options.strict)
        self._check_splits(receipts)
        self._publish(receipts)
        self._add_notes(receipts)
        return self.report

    def _report_stray(self, place: Location, defect: Defect) -> None:
        if catalog.is_error(defect):
            defect = replace(defect, action="dropped")
            self.total.boxes += 1
            self.total.dropped += 1
        self.report.findings.append(catalog.finding(place, defect))

    def _plan(self) -> tuple[list[str], list[ShardTask]]:
        """Each task with the name of its series."""
        recipe, options = self._recipe(), self.options
        taken = max((entry.highest_source_id for entry in self.others.values()), default=0)
        names, tasks = [], []
        for name, samples in self.series.items():
            ids = planning.source_ids(samples, taken)
            given = [
                number for number, sample in zip(ids, samples, strict=True) if whole_number(sample.image_id) is None
            ]
            numbered = (given[0], given[-1]) if given else None
            self.entries[name] = manifest.Series([], options.for_manifest(), [], max(ids, default=0), numbered)
            for other, entry in self.others.items():
                if entry.numbered and any(entry.numbered[0] <= number <= entry.numbered[1] for number in ids):
                    self.report.notes.append(
                        f"Some of COCO's image ids are also running numbers of the series {other}."
                    )
            taken = max([taken, *(number for number in ids if number < 1 << 62)])
            for positions in planning.deal(samples, options) if samples else ():
                members, member_ids = [samples[index] for index in positions], [ids[index] for index in positions]
                names.append(name)
                tasks.append(ShardTask(recipe, members, member_ids, self.staging.root, options.resume))
        return names, tasks

    def _recipe(self) -> Recipe:
        options = self.options
        keypoint_names = self._keypoint_names() if options.keypoints else {}
        policy = Policy(
            decode=not options.fast,
            is_source=True,
            exif=options.exif,
            masks="required" if options.masks else "ignored",
            keypoints=len(keypoint_names[""]) if keypoint_names else None,
            label_map=self.labels,
        )
        fixes = Fixes(keep_empty=options.keep_empty, max_side=options.max_side, draw_masks=options.masks)
        return Recipe(policy, fixes, options.schema, options.compression, options.renames, keypoint_names)

    def _keypoint_names(self) -> dict[str, tuple[str, ...]]:
        """Padded to one length, since trainers reshape the flat lists by a single count."""
        named = {self.options.renames.get(c.name, c.name): c.keypoints for c in self.source.categories if c.keypoints}
        objects = (thing for samples in self.series.values() for sample in samples for thing in sample.objects or ())
        count = max(map(len, named.values()), default=0) or max(
            (len(t.keypoints or ()) // 3 for t in objects), default=0
        )
        if not count:
            raise UsageError(f"--keypoints: {self.source.path} has no keypoints")
        usual = next((names for names in named.values() if len(names) == count), tuple(map(str, range(count))))
        return {"": usual} | {name: names + ("",) * (count - len(names)) for name, names in named.items()}

    def _check_splits(self, receipts: dict[str, list[Receipt]]) -> None:
        place = Location(self.source.path)
        labels = {
            name: {label for receipt in of_series for label in receipt.labels} for name, of_series in receipts.items()
        }
        for name, of_series in receipts.items():
            if not any(receipt.shard.records for receipt in of_series):
                defect = Defect("split-missing", f"{name}: no image is left, so the split has no shard")
                self.report.findings.append(catalog.finding(place, defect))
        if self.options.val_fraction:
            train, val = list(labels.values())[:2]
            for label in sorted(train - val):
                defect = Defect("class-not-in-val", f"val has no box of {quoted(self.labels.names[label])}")
                self.report.findings.append(catalog.finding(place, defect))

    def _publish(self, receipts: dict[str, list[Receipt]]) -> None:
        folder, suffix = self.staging.folder, "" if self.options.schema == "slim" else ".tfrecord"
        listed = manifest.Manifest(series=dict(self.others))
        moves, summaries = [], []
        for name, of_series in receipts.items():
            staged = [receipt.shard for receipt in of_series if receipt.shard.records]
            if not staged:
                continue
            files = [naming.ShardName(name, number, len(staged), suffix) for number in range(len(staged))]
            moves += [(shard.file, str(file)) for shard, file in zip(staged, files, strict=True)]
            refused = [
                manifest.Refusal(finding.image, finding.image_id, finding.rule)
                for receipt in of_series
                for finding in receipt.outcome.findings
                if finding.action == "refused"
            ]
            shards = [replace(shard, file=str(file)) for shard, file in zip(staged, files, strict=True)]
            listed.series[name] = replace(self.entries[name], shards=shards, refused=refused)
            pattern, records = (
                storage.join(storage.escape(folder), files[0].pattern),
                sum(shard.records for shard in shards),
            )
            summaries.append({"name": name, "records": records, "shards": len(shards), "pattern": pattern})
        if (manifest.read(folder) or manifest.Manifest()) != self.earlier:
            raise StorageError(f"another run wrote into {folder} meanwhile; run this one again with --resume")
        # --resume after a run that did finish finds its own shards there, and no others.
        is_same = listed.shards() == self.earlier.shards()
        self.staging.refuse_to_replace(self.replaced, [], self.options.overwrite or is_same)
        refuse_to_delete_shards(folder, set(self.replaced) - {name for _, name in moves}, self.earlier)
        if self.stored_labels is not None:
            moves.append((self.staging.write("labels", self.stored_labels.to_pbtxt()), labelmap.FILE_NAME))
        moves.append((self.staging.write("manifest", listed.to_json()), manifest.FILE_NAME))
        self.staging.publish(moves, self.replaced)
        self.report.details |= {
            "series": summaries,
            "num_classes": max((self.stored_labels or self.labels).names, default=0),
            "label_map": storage.join(folder, labelmap.FILE_NAME),
            "compression": self.options.compression,
        }

    def _add_notes(self, receipts: dict[str, list[Receipt]]) -> None:
        notes, every = self.report.notes, [receipt for of_series in receipts.values() for receipt in of_series]
        if reused := sum(receipt.is_reused for receipt in every):
            notes.append(f"Resumed: {reused:,} of {plural(len(every), 'shard')} had been finished before.")
        if any(entry.highest_source_id > FLOAT32_EXACT for entry in self.entries.values()):
            notes.append("Source ids go past 2^24. EfficientDet reads them as float32, and would mix them up.")
        if self.options.shards and (
            fewer := [s["name"] for s in self.report.details["series"] if s["shards"] < self.options.shards]
        ):
            notes.append(f"There are fewer shards than --shards, so that none is empty: {some_of(fewer, len(fewer))}.")
        if self.options.fast:
            notes.append("With --fast, images were judged by their headers and ends, and not decoded.")
        ignore = " --ignore no-boxes" if self.options.keep_empty else ""
        self.report.next_command = f"recordkit audit {shlex.quote(self.staging.folder)}{ignore}"
