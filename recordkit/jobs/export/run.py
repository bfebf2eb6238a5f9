"""Listing the records, naming their files, and publishing them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.findings import renumbered
from recordkit.core.report import Report
from recordkit.core.statistics import ClassKey
from recordkit.core.text import some_of
from recordkit.engine.staging import Staging
from recordkit.jobs import losses, spans
from recordkit.jobs.export import documents
from recordkit.jobs.export.classes import Classes
from recordkit.jobs.export.entries import Entry, ImageTask, list_entries, write_images
from recordkit.jobs.export.names import UniqueNames
from recordkit.jobs.spans import Span
from recordkit.layout import inventory
from recordkit.layout.splits import split_of
from recordkit.parallel import Runner
from recordkit.rules import catalog
from recordkit.rules.policy import Policy
from recordkit.schemas.roles import KEYPOINT, SHA256_KEY
from recordkit.sources.inputs import Inputs, gather

ANNOTATIONS = "annotations.json"
IMAGES = "images"
LABEL_LIST = "labels.lst"
_NOT_EXPORTED_ROLES = ("difficult", "truncated", "view")
_DERIVED_KEYS = {SHA256_KEY, "image/shape", "image/channels", "image/colorspace", KEYPOINT + "num", KEYPOINT + "text"}


def export(
    paths: storage.Paths,
    output: storage.PathLike,
    *,
    overwrite: bool = False,
    jobs: int | None = None,
    quiet: bool = False,
) -> Report:
    """Write detection records as COCO JSON and images, and other image records as class folders.

    Images are copied byte for byte. `ok` is False if a record or an object had to be left out.
    """
    with Runner(jobs, progress=not quiet) as runner:
        job = _Export(gather(paths, runner), runner)
        job.list_records()
        with Staging(storage.as_path(output), runner) as staging:
            job.write(staging, overwrite)
    job.report.ok = not job.report.findings.total("error")
    return job.report


class _Export:
    def __init__(self, inputs: Inputs, runner: Runner) -> None:
        self.inputs, self.runner = inputs, runner
        self.report = Report("export", notes=inputs.notes)
        self.spans = spans.plan(inputs, Policy(decode=False, masks="ignored"))
        for span in self.spans:
            if not span.schema.has_images:
                raise UsageError(f"{span.file.path} holds no images under a known schema; `recordkit show` prints it")
            if span.schema.is_detection != self.spans[0].schema.is_detection:
                raise UsageError("only some of these files hold detection data; export the two kinds apart")
        self.is_detection = any(span.schema.is_detection for span in self.spans)
        self.splits: dict[str, list[tuple[Span, list[Entry]]]] = defaultdict(list)
        self.keypoint_names: dict[ClassKey, list[str]] = {}

    def list_records(self) -> None:
        total, keys = losses.Outcome(), set()
        self.report.findings.extend(catalog.finding(place, defect) for place, defect in self.inputs.defects)
        for done, listed in spans.map_spans(self.runner, list_entries, self.spans, "Reading records"):
            listed.outcome.findings = [renumbered(finding, done.first_record) for finding in listed.outcome.findings]
            total.add(listed.outcome, self.report)
            names = self.inputs.class_names(done.span.file)
            entries = [_completed(entry, done.first_record, names) for entry in listed.entries]
            self.splits[split_of(done.span.file.path) or "other"].append((done.span, entries))
            keys |= listed.keys - {
                key for role, key in done.span.schema.keys.items() if role not in _NOT_EXPORTED_ROLES
            }
            self.keypoint_names |= {_named(pair, names): points for pair, points in listed.keypoint_names.items()}
        losses.judge(total, self.report, max_loss=100)
        if lost := sorted(keys - _DERIVED_KEYS):
            self.report.notes.append(f"These features have no place in the export: {some_of(lost, len(lost), 12)}.")

    def write(self, staging: Staging, overwrite: bool) -> None:
        classes, tasks = self._classes(), []
        contents: dict[str, bytes] = {}
        for split, members in self.splits.items():
            below = f"{split}/" if len(self.splits) > 1 else ""
            entries = [entry for _, of_span in members for entry in of_span]
            files = self._file_names(entries, classes)
            contents |= {below + name: data for name, data in self._documents(entries, files, classes).items()}
            placed = [f"{below}{IMAGES}/{file}" if self.is_detection else below + file for file in files]
            staged = (staging.path(f"files/{path}") for path in placed)
            tasks += [ImageTask(span, {entry.offset: next(staged) for entry in of_span}) for span, of_span in members]
        list(self.runner.map(write_images, tasks, "Writing images"))
        for name, data in contents.items():
            staging.write(f"files/{name}", data)
        self.inputs.require_unchanged()
        self.inputs.report_passed_over(self.report)
        new = storage.walk(staging.path("files"))
        replaced, listed = inventory.replace(staging.folder, new, overwrite)
        staging.refuse_to_replace(replaced, self.inputs.schemas, overwrite)
        moves = [(f"files/{name}", name) for name in new]
        staging.publish([*moves, (staging.write("inventory", listed), inventory.FILE_NAME)], replaced)
        tops = {name.partition("/")[0] for name in new}
        if others := [name for name in storage.list_folder(staging.folder) if name not in tops]:
            self.report.notes.append(f"{staging.folder} also holds, from before: {some_of(others, len(others))}.")
        self.report.details |= {"output": staging.folder, "layout": "coco" if self.is_detection else "folders"}

    def _classes(self) -> Classes:
        entries = [entry for members in self.splits.values() for _, of_span in members for entry in of_span]
        if self.is_detection:
            pairs = Counter(pair for entry in entries for pair, _ in entry.annotations)
        else:
            pairs = Counter(entry.label for entry in entries)
        first = self.spans[0]
        first_label = first.schema.first_label if self.is_detection else None
        classes = Classes(pairs, self.inputs.class_names(first.file), first_label)
        self.report.notes += classes.notes
        return classes

    def _file_names(self, entries: Sequence[Entry], classes: Classes) -> list[str]:
        unique = UniqueNames()
        unique.take(LABEL_LIST)
        folders = {label: unique.take(name) + "/" for label, name in sorted(classes.names.items())}
        unlabelled = unique.take("unlabelled") + "/"
        taken: dict[str, UniqueNames] = defaultdict(UniqueNames)
        files = []
        for position, entry in enumerate(entries):
            label = classes.ids.get(entry.label)
            folder = "" if self.is_detection else unlabelled if label is None else folders[label]
            number = position if entry.record is None or self.is_detection else entry.record
            files.append(folder + taken[folder].take_for_image(entry.name, f"{number:08}", entry.suffixes))
        return files

    def _documents(self, entries: Sequence[Entry], files: Sequence[str], classes: Classes) -> dict[str, bytes]:
        if self.is_detection:
            if documents.own_ids(entries) is None and any(entry.image_id for entry in entries):
                self.report.notes.append("The source ids are not distinct numbers from 1, so images are numbered anew.")
            return {ANNOTATIONS: documents.coco(entries, files, classes, self.keypoint_names)}
        if any(entry.vector and (len(entry.vector) > 1 or entry.label[0] is None) for entry in entries):
            self.report.notes.append(f"Labels that are more than a class are in {LABEL_LIST}.")
            return {LABEL_LIST: documents.label_list(entries, files)}
        return {}


def _named(pair: ClassKey, names: Mapping[int, str]) -> ClassKey:
    label, name = pair
    return label, name if name or label is None else names.get(label)


def _completed(entry: Entry, first_record: int, names: Mapping[int, str]) -> Entry:
    """With what only the whole file tells: its record's number, and the names of its classes."""
    annotations = [
        (_named(pair, names) if pair != (None, None) else (None, "unnamed"), f) for pair, f in entry.annotations
    ]
    record = None if entry.record is None else entry.record + first_record
    return entry._replace(record=record, label=_named(entry.label, names), annotations=annotations)
