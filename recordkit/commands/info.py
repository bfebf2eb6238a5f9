"""`recordkit info`."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from recordkit import storage
from recordkit.commands.command import PATHS, command, read_options, require_apart, require_free, runner_for
from recordkit.commands.save_spec import save_spec
from recordkit.containers.files import RecordFile
from recordkit.containers.recordio.images import PackImages
from recordkit.containers.recordio.index import index_file
from recordkit.core.errors import RecordkitError, StorageError
from recordkit.core.sample import NO_CLASS
from recordkit.core.text import plural
from recordkit.engine.audit import AuditPlan, AuditResult, run_audit
from recordkit.layout import naming
from recordkit.layout.packs import read_property
from recordkit.options.option import Option, Settings, path_option
from recordkit.options.shared import COLUMNS, IMAGES, OVERWRITE, READ_AS
from recordkit.parallel import Runner
from recordkit.reports.feature_facts import describe_features, describe_typed
from recordkit.reports.report import Report
from recordkit.reports.split_table import side_by_side
from recordkit.rules import catalog
from recordkit.rules.features.profiles import WholeProfile
from recordkit.rules.features.structure import KeyKind, Kinds
from recordkit.rules.files.framing import FileRule
from recordkit.rules.labels.shares import Shares
from recordkit.rules.policy import Policy
from recordkit.rules.statistics import Statistics
from recordkit.schemas.schema import Schema
from recordkit.sources.dataset import Dataset
from recordkit.sources.gathering import gather
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import ByteRange, Part, SampleList

T = TypeVar("T")

SAMPLE_BYTES = 128 << 20
_SAMPLE_PLACES = 16
_SAMPLE_IMAGES = 500
_SMALL_RECORDS_SHARE = 8  # Records without images are small, so the same time covers fewer bytes.

FULL = Option("full", bool, False, "Read every record; large inputs are sampled otherwise.")
SAVE_SPEC = path_option("save_spec", "Read every record, and write a spec for `audit --spec`.")


@command([PATHS], [IMAGES, COLUMNS, READ_AS, FULL, SAVE_SPEC, OVERWRITE])
def info(paths: storage.Paths, settings: Settings) -> Report:
    """Describe a dataset: its schema, features, counts and classes.

    Each series of shards, pack or split of a dataset is described in `details["series"]`, which says whether it was
    sampled. For Examples it has a `profile`: the lengths and values of each feature. `typed` has the dtype and the
    shape of those that have any.
    """
    require_free(spec_file := settings[SAVE_SPEC], settings)
    with runner_for(settings) as runner:
        inputs = gather(paths, runner, read_options(settings))
        require_apart(SAVE_SPEC, settings, inputs)
        report = Report("info", notes=inputs.notes)
        report.findings.extend(itertools.starmap(catalog.finding, inputs.defects_of_files))
        groups: dict[tuple[str, Schema | None], list[ByteRange]] = defaultdict(list)
        for part in inputs.byte_ranges():
            groups[part.file.path if part.file.is_recordio else part.origin.series, part.origin.schema].append(part)
        survey, is_whole = _Survey(inputs, runner, report), settings[FULL] or bool(spec_file)
        of_files = {group[0].file.path: survey.of_files(group, is_whole) for group in groups.values()}
        series = [*of_files.values(), *(split for dataset in inputs.datasets for split in survey.of_dataset(dataset))]
    report.ok, report.records = bool(series), sum(one["records"] for one in series)
    report.boxes = sum(one.get("boxes", 0) for one in series)
    report.details = {
        "series": series,
        "read_as": inputs.reading({path: one["records"] for path, one in of_files.items()}),
        "shares": side_by_side(survey.shares, inputs.names_of),
    }
    report.notes += dict.fromkeys(schema.note for _, schema in groups if schema and schema.note)
    if spec_file:
        save_spec(spec_file, survey.profiles, inputs.paths, report)
    inputs.report_passed_over(report)
    return report


class _Survey:
    """Describes one series after another, and keeps the shares and the profiles of all."""

    def __init__(self, inputs: Inputs, runner: Runner, report: Report) -> None:
        self._inputs, self._runner, self._report = inputs, runner, report
        self.shares, self.profiles = list[Shares](), list[WholeProfile]()

    def of_files(self, group: list[ByteRange], is_whole: bool) -> dict[str, Any]:
        files = list(dict.fromkeys(part.file for part in group))
        first, schema = files[0], self._inputs.schemas[files[0].path]
        size = sum(file.stored.size for file in files)
        budget = SAMPLE_BYTES // (1 if schema.has_images and not first.compression else _SMALL_RECORDS_SHARE)
        is_sampled = not is_whole and size > budget
        result = self._look_at(_sample_of(group, budget) if is_sampled else group)
        self.shares += result.seen.each(Shares)
        self.profiles += (profiles := result.seen.each(WholeProfile))
        if not is_sampled:
            self._report.findings.merge(result.findings)
        elif result.findings:  # Their record numbers are unknown, since the records before them were not counted.
            damaged = result.findings[0].file
            self._report.notes.append(f"The sample met damage in {damaged}; `recordkit audit` names each place.")
        kinds = sum((one.counts for one in result.seen.each(Kinds)), Counter[KeyKind]())
        shard = naming.parse_shard_name(first.path)
        records, exactness = self._count(files, result) if is_sampled or first.columns else (result.records, "exact")
        description: dict[str, Any] = {
            "pattern": shard.pattern if shard else first.path if len(files) == 1 else group[0].origin.series + "*",
            "format": first.format,
            "compression": first.compression,
            "schema": schema.name,
            "files": len(files),
            "size": size,
            "records": records,
            "sampled": result.records if is_sampled else None,
            "records_are": exactness,
            # Of several kinds for one key, the commonest comes last, and so stays.
            "features": dict(sorted(kinds, key=lambda pair: (pair[0], pair[1] is not None, kinds[pair]))),
            "profile": describe_features(profiles[0].profile) if profiles else {},
            **(describe_typed(profiles[0], schema.contents) if profiles else {}),
        }
        if schema.has_images:
            names, boxes = self._inputs.class_names(first), result.boxes if schema.is_detection else None
            description |= _describe_samples(result.seen[Statistics], names, schema.first_label, boxes)
            description |= _describe_pack(first, is_sampled, description["num_classes"]) if first.is_recordio else {}
        return description

    def of_dataset(self, dataset: Dataset) -> Iterator[dict[str, Any]]:
        """One description for each split."""
        names = {category.id: category.name for category in dataset.categories if category.id is not None}
        for split, samples in dataset.splits.items():
            origin, looked_at = dataset.origin(split), _spread(samples, _SAMPLE_IMAGES)
            seen = self._look_at([SampleList(origin, looked_at)]).seen
            statistics = seen[Statistics]
            if dataset.task == "segmentation":  # The classes of a mask are known only once it has been read.
                self.shares += seen.each(Shares)
            else:
                images = Counter(key for sample in samples for key in dict.fromkeys(sample.class_keys()))
                self.shares.append(Shares(origin, seen.policy, len(samples), images))
                statistics.classes = Counter(key for s in samples for key in s.class_keys() if key != NO_CLASS)
            statistics.boxes_per_image = Counter(len(sample.objects or ()) for sample in samples)
            boxes = statistics.classes.total() if dataset.task == "detection" else None
            yield {
                "pattern": origin.series,
                "format": dataset.source,
                "schema": dataset.source,
                "size": sum(s.image_file.size if s.image_file else len(s.image or b"") for s in samples),
                "records": len(samples),
                "records_are": "exact",
                "sampled": len(looked_at) if len(looked_at) < len(samples) else None,
                **_describe_samples(statistics, names, 1 - dataset.shift, boxes),
            }
        if missing := sum(not (sample.image_file or sample.image) for sample in dataset.samples()):
            self._report.notes.append(f"{dataset.path} names {plural(missing, 'image')} that cannot be found.")

    def _look_at(self, parts: Sequence[Part]) -> AuditResult:
        """Gather the statistics, and the damage that the scan meets anyway."""
        rules = [rule for rule in catalog.RULES if isinstance(rule, FileRule)]
        plan = AuditPlan(Policy(decode=False, masks="ignored"), rules, (Statistics, Kinds, WholeProfile, Shares))
        return run_audit(self._inputs, plan, self._runner, parts)

    def _count(self, files: Sequence[RecordFile], sample: AuditResult) -> tuple[int, str]:
        """The number of records in the files, and how exact that is."""
        listings = ((self._inputs.found.listing(file.path), file.stored.size) for file in files)
        if len(listed := [shard.records for shard, size in listings if shard and shard.size == size]) == len(files):
            return sum(listed), "exact"
        if files[0].columns:
            return sum(file.extent for file in files), "exact"
        if files[0].compression:
            return sample.records, "at least"
        return round(sample.records * sum(file.stored.size for file in files) / max(sample.size, 1)), "about"


def _spread(items: Sequence[T], count: int) -> list[T]:
    return [items[len(items) * step // count] for step in range(count)] if len(items) > count else list(items)


def _sample_of(ranges: Sequence[ByteRange], budget: int) -> list[ByteRange]:
    """The starts of some ranges, of about `budget` bytes in all."""
    chosen = _spread(ranges, _SAMPLE_PLACES)
    stops = ((part, part.start + max(1, budget // len(chosen) // part.file.step)) for part in chosen)
    return [replace(part, stop=min(stop, part.stop or stop), stands_alone=True) for part, stop in stops]


def _describe_pack(file: RecordFile, is_sampled: bool, num_classes: int | None) -> dict[str, Any]:
    description: dict[str, Any] = {"indexed": index_file(file) is not None}
    if is_sampled and (stated := read_property(file)):
        description["num_classes"] = max(stated.classes, num_classes or 0)
    if description["indexed"] or not is_sampled:
        try:
            images = PackImages(file, strict=False)
        except StorageError:
            raise
        except RecordkitError:
            return description | {"layout": "unknown, since the index cannot be read"}
        description["layout"] = "insightface" if images.is_insightface else "plain"
        if is_sampled:
            description |= {"records": len(images.keys), "records_are": "exact"}
    return description


def _describe_samples(seen: Statistics, names: dict[int, str], first_label: int, boxes: int | None) -> dict[str, Any]:
    """`boxes` is None unless the data is for detection."""
    keys = sorted(seen.classes, key=lambda key: (key[0] is None, key[0] or 0, key[1] or ""))
    labels = [*names, *(label for label, _ in keys if label is not None)]
    return {
        "classes": [
            {"id": label, "name": name or names.get(-1 if label is None else label), "count": seen.classes[label, name]}
            for label, name in keys
        ],
        "num_classes": max(labels) + 1 - first_label if labels else len(keys) or None,
        "image_formats": dict(seen.formats.most_common()),
        "smallest_image": seen.smallest,
        "largest_image": seen.largest,
        **({} if boxes is None else {"boxes": boxes, "most_boxes": max(seen.boxes_per_image, default=0)}),
    }
