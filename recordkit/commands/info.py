"""`recordkit info`."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from recordkit import storage
from recordkit.commands.command import PATHS, command, require_free, runner_for
from recordkit.commands.profile import describe_features, save_spec
from recordkit.commands.typed_profile import describe_typed
from recordkit.containers.files import RecordFile
from recordkit.containers.recordio.images import PackImages
from recordkit.containers.recordio.index import index_file
from recordkit.core.errors import RecordkitError, StorageError, UsageError
from recordkit.core.text import plural
from recordkit.engine.audit import AuditPlan, AuditResult, run_audit
from recordkit.layout import naming
from recordkit.layout.packs import read_property
from recordkit.options.option import Option, Settings
from recordkit.options.shared import COLUMNS, IMAGES, OVERWRITE, READ_AS
from recordkit.parallel import Runner
from recordkit.reports.report import Report
from recordkit.reports.split_table import side_by_side
from recordkit.rules import catalog
from recordkit.rules.features.profiles import SeriesProfile, WholeProfile
from recordkit.rules.features.structure import KeyKind, Kinds
from recordkit.rules.files.framing import FileRule
from recordkit.rules.labels.shares import Shares
from recordkit.rules.policy import Policy
from recordkit.rules.statistics import Statistics
from recordkit.schemas.example import contents_of
from recordkit.schemas.schema import Schema
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.inputs import Inputs, gather
from recordkit.sources.parts import ByteRange, Part, SampleList

T = TypeVar("T")

SAMPLE_BYTES = 128 << 20
_SAMPLE_PLACES = 16
_SAMPLE_IMAGES = 500
_SMALL_RECORDS_SHARE = 8  # Records without images are small, so the same time covers fewer bytes.

FULL = Option("full", bool, False, "Read every record; large inputs are sampled otherwise.")
SAVE_SPEC: Option[str | None] = Option(
    "save_spec", str, None, "Read every record, and write a spec for `audit --spec`.", "FILE", parse=storage.as_path
)


@command([PATHS], [IMAGES, COLUMNS, READ_AS, FULL, SAVE_SPEC, OVERWRITE])
def info(paths: storage.Paths, settings: Settings) -> Report:
    """Describe a dataset: its schema, features, counts and classes.

    Each series of shards, pack or split of a dataset is described in `details["series"]`, which says whether it was
    sampled. For Examples it has a `profile`: the lengths and values of each feature. `typed` has the dtype and the
    shape of those that have any.
    """
    spec_file, profiled = settings[SAVE_SPEC], list[SeriesProfile]()
    require_free(spec_file, settings)
    with runner_for(settings) as runner:
        inputs = gather(
            paths, runner, ReadOptions(images=settings[IMAGES], columns=settings[COLUMNS], task=settings[READ_AS])
        )
        if spec_file and any(storage.contains(spec_file, path) for path in [*inputs.paths, *inputs.schemas]):
            raise UsageError(f"--save-spec {spec_file} is one of the inputs")
        report = Report("info", notes=inputs.notes, details={"series": []})
        report.findings.extend(itertools.starmap(catalog.finding, inputs.defects_of_files))
        groups: dict[tuple[str, Schema | None], list[ByteRange]] = defaultdict(list)
        for part in inputs.byte_ranges():
            groups[part.file.path if part.file.is_recordio else part.origin.series, part.origin.schema].append(part)
        records, shares = dict[str, int](), list[Shares]()
        for group in groups.values():
            is_whole = settings[FULL] or bool(spec_file)
            description, series = _describe_files(group, inputs, is_whole, runner, report, shares)
            report.details["series"].append(description)
            profiled += series
            records[group[0].file.path] = description["records"]
        for dataset in inputs.datasets:
            report.details["series"] += _describe_dataset(dataset, inputs, runner, shares)
            if missing := sum(not (sample.image_file or sample.image) for sample in dataset.samples()):
                report.notes.append(f"{dataset.path} names {plural(missing, 'image')} that cannot be found.")
    report.records = sum(series["records"] for series in report.details["series"])
    report.details["read_as"] = inputs.reading(records)
    report.details["shares"] = side_by_side(shares, inputs.names_of)
    report.boxes = sum(series.get("boxes", 0) for series in report.details["series"])
    report.notes += dict.fromkeys(schema.note for _, schema in groups if schema and schema.note)
    if spec_file:
        save_spec(spec_file, profiled, inputs.paths, report)
    inputs.report_passed_over(report)
    report.ok = bool(report.details["series"])
    return report


def _look_at(parts: Sequence[Part], inputs: Inputs, runner: Runner) -> AuditResult:
    """Gather the statistics, and the damage that the scan meets anyway."""
    rules = [rule for rule in catalog.RULES if isinstance(rule, FileRule)]
    return run_audit(
        inputs,
        AuditPlan(Policy(decode=False, masks="ignored"), rules, (Statistics, Kinds, WholeProfile, Shares)),
        runner,
        parts,
    )


def _spread(items: Sequence[T], count: int) -> list[T]:
    return [items[len(items) * step // count] for step in range(count)] if len(items) > count else list(items)


def _describe_files(
    group: list[ByteRange], inputs: Inputs, whole: bool, runner: Runner, report: Report, shares: list[Shares]
) -> tuple[dict[str, Any], list[WholeProfile]]:
    files, schema = list(dict.fromkeys(part.file for part in group)), inputs.schemas[group[0].file.path]
    size = sum(file.stored.size for file in files)
    budget = SAMPLE_BYTES // (1 if schema.has_images and not files[0].compression else _SMALL_RECORDS_SHARE)
    is_sampled = not whole and size > budget
    if is_sampled:
        chosen = _spread(group, _SAMPLE_PLACES)
        group = [
            replace(
                s,
                stop=min(s.start + max(1, budget // len(chosen) // s.file.step), s.stop or 1 << 62),
                stands_alone=True,
            )
            for s in chosen
        ]
    total = _look_at(group, inputs, runner)
    shares += total.seen.each(Shares)
    statistics, kinds = total.seen[Statistics], sum((one.counts for one in total.seen.each(Kinds)), Counter[KeyKind]())
    if not is_sampled:
        report.findings.merge(total.findings)
    elif total.findings:  # Their record numbers are unknown, since the records before them were not counted.
        report.notes.append(f"The sample met damage in {total.findings[0].file}; `recordkit audit` names each place.")
    shard = naming.parse_shard_name(files[0].path)
    description: dict[str, Any] = {
        "pattern": shard.pattern if shard else files[0].path if len(files) == 1 else group[0].origin.series + "*",
        "format": files[0].format,
        "compression": files[0].compression,
        "schema": schema.name,
        "files": len(files),
        "size": size,
        "records": total.records,
        "sampled": total.records if is_sampled else None,
        "records_are": "exact",
        "features": {
            key: kind
            for (key, kind), _ in sorted(kinds.items(), key=lambda item: (item[0][0], item[0][1] is not None, item[1]))
        },
    }
    profiled = total.seen.each(WholeProfile)
    description["profile"] = describe_features(profiled[0].profile) if profiled else {}
    if profiled:
        description |= describe_typed(profiled[0], contents_of(schema))
    listings = [inputs.found.listing(file.path) for file in files]
    if is_sampled and all(
        listing and listing.size == file.stored.size for listing, file in zip(listings, files, strict=True)
    ):
        description["records"] = sum(listing.records for listing in listings if listing)
    elif files[0].columns:
        description["records"] = sum(file.extent for file in files)
    elif is_sampled and files[0].compression:
        description["records_are"] = "at least"
    elif is_sampled:
        description |= {"records": round(total.records * size / max(total.size, 1)), "records_are": "about"}
    if schema.has_images:
        description |= _describe_samples(
            statistics, inputs.class_names(files[0]), schema.first_label, schema.task == "detection", total.boxes
        )
    if files[0].is_recordio and schema.has_images:
        description |= _describe_pack(files[0], is_sampled, description["num_classes"])
    return description, profiled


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


def _describe_dataset(
    dataset: Dataset, inputs: Inputs, runner: Runner, shares: list[Shares]
) -> Iterable[dict[str, Any]]:
    for name, samples in dataset.splits.items():
        looked_at = _spread(samples, _SAMPLE_IMAGES)
        seen = _look_at([SampleList(dataset.origin(name), looked_at)], inputs, runner).seen
        statistics = seen[Statistics]
        if dataset.task == "segmentation":  # The classes of a mask are known only once it has been read.
            shares += seen.each(Shares)
        else:
            images = Counter(key for sample in samples for key in set(sample.class_keys()))
            shares.append(Shares(dataset.origin(name), seen.policy, len(samples), images))
            keys = (key for sample in samples for key in sample.class_keys())
            statistics.classes = Counter(key for key in keys if key != (None, None))
        statistics.boxes_per_image = Counter(len(sample.objects or ()) for sample in samples)
        names = {category.id: category.name for category in dataset.categories if category.id is not None}
        yield {
            "pattern": f"{dataset.path} ({name})",
            "format": dataset.source,
            "schema": dataset.source,
            "size": sum(
                sample.image_file.size if sample.image_file else len(sample.image or b"") for sample in samples
            ),
            "records": len(samples),
            "records_are": "exact",
            "sampled": len(looked_at) if len(looked_at) < len(samples) else None,
            **_describe_samples(
                statistics, names, 1 - dataset.shift, dataset.task == "detection", statistics.classes.total()
            ),
        }


def _describe_samples(
    statistics: Statistics, names: dict[int, str], first_label: int, is_detection: bool, boxes: int
) -> dict[str, Any]:
    pairs = sorted(statistics.classes, key=lambda pair: (pair[0] is None, pair[0] or 0, pair[1] or ""))
    labels = [*names, *(label for label, _ in pairs if label is not None)]
    description = {
        "classes": [
            {
                "id": label,
                "name": name or names.get(-1 if label is None else label),
                "count": statistics.classes[label, name],
            }
            for label, name in pairs
        ],
        "num_classes": max(labels) + 1 - first_label if labels else len(pairs) or None,
        "image_formats": dict(statistics.formats.most_common()),
        "smallest_image": statistics.smallest,
        "largest_image": statistics.largest,
    }
    return (
        description | {"boxes": boxes, "most_boxes": max(statistics.boxes_per_image, default=0)}
        if is_detection
        else description
    )
