"""Naming the files, building the COCO document, and publishing both."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.report import Report
from recordkit.core.statistics import Pair
from recordkit.core.text import some_of, whole_number
from recordkit.formats import naming
from recordkit.jobs import losses, spans
from recordkit.jobs.export.entries import Entry, ImageTask, list_entries, write_images
from recordkit.jobs.export.names import UniqueNames
from recordkit.jobs.inputs import gather
from recordkit.jobs.spans import Span
from recordkit.jobs.staging import Staging
from recordkit.parallel import Runner
from recordkit.rules import catalog
from recordkit.rules.policy import Policy
from recordkit.schemas.encode import SHA256_KEY
from recordkit.schemas.keys import KEYPOINT

ANNOTATIONS = "annotations.json"
IMAGES = "images"
LABEL_LIST = "labels.lst"
_NOT_EXPORTED_ROLES = ("difficult", "truncated", "view")
_DERIVED_KEYS = (SHA256_KEY, "image/shape", "image/channels", "image/colorspace", KEYPOINT + "num", KEYPOINT + "text")


@dataclass
class _Dataset:
    """What goes into one folder: the records of one split."""

    spans: list[tuple[Span, list[Entry]]] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        return [entry for _, entries in self.spans for entry in entries]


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
        inputs = gather(paths, runner)
        planned = spans.plan(inputs, Policy(decode=False, masks="ignored"))
        if foreign := next((span for span in planned if not span.schema.has_images), None):
            raise UsageError(
                f"{foreign.file.path} holds no images under a known schema; `recordkit show` prints its records"
            )
        if len({span.schema.is_detection for span in planned}) > 1:
            raise UsageError("only some of these files hold detection data; export the two kinds apart")
        report, total = Report("export", notes=inputs.notes), losses.Outcome()
        for place, defect in inputs.defects:
            report.findings.append(catalog.finding(place, defect))
        splits: dict[str, _Dataset] = defaultdict(_Dataset)
        keys: set[str] = set()
        keypoint_names: dict[Pair, list[str]] = {}
        for done, listed in spans.map_spans(runner, list_entries, planned, "Reading records"):
            listed.outcome.findings = [finding.renumbered(done.first_record) for finding in listed.outcome.findings]
            total.add(listed.outcome, report)
            entries = [
                e if e.record is None else e._replace(record=e.record + done.first_record) for e in listed.entries
            ]
            splits[naming.split_of(done.span.file.path) or "other"].spans.append((done.span, entries))
            keys |= listed.keys - {
                key for role, key in done.span.schema.keys.items() if role not in _NOT_EXPORTED_ROLES
            }
            keypoint_names |= listed.keypoint_names
        losses.judge(total, report, max_loss=100)
        if unexported := sorted(keys - set(_DERIVED_KEYS)):
            report.notes.append(
                f"These features have no place in the export: {some_of(unexported, len(unexported), 12)}."
            )
        names = {label: name for file in inputs.files for label, name in inputs.class_names(file).items()}
        is_detection = planned[0].schema.is_detection
        classes = _Classes(
            [e for dataset in splits.values() for e in dataset.entries],
            names,
            is_detection,
            planned[0].schema.first_label,
        )
        report.notes += classes.notes
        with Staging(storage.as_path(output), runner) as staging:
            tasks: list[ImageTask] = []
            documents: dict[str, bytes] = {}
            for split, dataset in splits.items():
                below = f"{split}/" if len(splits) > 1 else ""
                files = _file_names(dataset.entries, classes, is_detection)
                staged = (staging.path(f"files/{below}{IMAGES + '/' if is_detection else ''}{file}") for file in files)
                tasks += [
                    ImageTask(span, {entry.offset: next(staged) for entry in entries})
                    for span, entries in dataset.spans
                ]
                if is_detection:
                    documents[below + ANNOTATIONS] = _coco(dataset.entries, files, classes, keypoint_names, report)
                elif any(
                    entry.vector and (len(entry.vector) > 1 or entry.label[0] is None) for entry in dataset.entries
                ):
                    documents[below + LABEL_LIST] = _label_list(dataset.entries, files)
                    report.notes.append(f"Labels that are more than a class are in {below}{LABEL_LIST}.")
            root = staging.path("files/") + "/"
            written = [path.removeprefix(root) for task in tasks for path in task.paths.values()]
            tops = list(dict.fromkeys(path.partition("/")[0] for path in [*written, *documents]))
            staging.refuse_to_replace(staging.existing(tops), inputs.schemas, overwrite)
            list(runner.map(write_images, tasks, "Writing images"))
            for name, data in documents.items():
                staging.write(f"files/{name}", data)
            staging.publish([(f"files/{top}", top) for top in tops])
    report.ok = not report.findings.total("error")
    report.details |= {"output": staging.folder, "layout": "coco" if is_detection else "folders"}
    return report


class _Classes:
    """One id and one name for each class, whichever of the two the records give."""

    def __init__(self, entries: Sequence[Entry], known: dict[int, str], is_detection: bool, first_label: int) -> None:
        pairs = dict.fromkeys(
            pair
            for entry in entries
            for pair in ([pair for pair, _ in entry.annotations] if is_detection else [entry.label])
        )
        labels = [label for label, _ in pairs if label is not None]
        shift = max(0, 1 - min([first_label, *labels])) if is_detection else 0
        self.notes = [f"Class ids are shifted by {shift}, so that they count from 1."] if shift else []
        self.names = (
            {}
            if shift and first_label
            else {label + shift: name for label, name in known.items() if label + shift >= is_detection}
        )
        self.ids: dict[Pair, int] = {}
        for label, name in pairs:
            if label is not None:
                self.ids[label, name] = label + shift
                if name:
                    self.names.setdefault(label + shift, name)
        by_name = {name: label for label, name in self.names.items()}
        for name in sorted(name for label, name in pairs if label is None and name):
            self.ids[None, name] = by_name.setdefault(name, max([0, *by_name.values(), *self.ids.values()]) + 1)
            self.names[by_name[name]] = name
        digits = len(str(max(self.ids.values(), default=0)))  # Padded, so that folders sort as their labels do.
        for label in self.ids.values():
            self.names.setdefault(label, str(label - shift) if is_detection else f"{label:0{digits}}")


def _file_names(entries: Sequence[Entry], classes: _Classes, is_detection: bool) -> list[str]:
    unique = UniqueNames()
    unique.take(LABEL_LIST)
    folders = {label: unique.take(name) + "/" for label, name in sorted(classes.names.items())}
    unlabelled = unique.take("unlabelled") + "/"
    taken: dict[str, UniqueNames] = defaultdict(UniqueNames)
    files = []
    for position, entry in enumerate(entries):
        folder = "" if is_detection else folders[classes.ids[entry.label]] if entry.label in classes.ids else unlabelled
        fallback = f"{position if entry.record is None or is_detection else entry.record:08}"
        files.append(folder + taken[folder].take_for_image(entry.name, fallback, entry.suffixes))
    return files


def _coco(
    entries: Sequence[Entry],
    files: Sequence[str],
    classes: _Classes,
    keypoint_names: dict[Pair, list[str]],
    report: Report,
) -> bytes:
    ids = [whole_number(entry.image_id) for entry in entries]
    if not all(ids) or len(set(ids)) < len(ids):
        if any(entry.image_id for entry in entries):
            report.notes.append("The source ids are not distinct numbers from 1, so the images are numbered anew.")
        ids = list(range(1, len(entries) + 1))
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for entry, file, image_id in zip(entries, files, ids, strict=True):
        images.append({"id": image_id, "file_name": file, "width": entry.size[0], "height": entry.size[1]})
        for pair, fields in entry.annotations:
            annotations.append(
                {"id": len(annotations) + 1, "image_id": image_id, "category_id": classes.ids.get(pair, 0), **fields}
            )
    points = {classes.ids[pair]: {"keypoints": names} for pair, names in keypoint_names.items() if pair in classes.ids}
    categories = [{"id": label, "name": name, **points.get(label, {})} for label, name in sorted(classes.names.items())]
    document = {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": categories}
    # pycocotools opens the file in the system's encoding, so only ASCII is safe.
    return json.dumps(document, separators=(",", ":")).encode()


def _label_list(entries: Sequence[Entry], files: Sequence[str]) -> bytes:
    rows = (
        [str(index), *map(repr, entry.vector or [0]), file]
        for index, (entry, file) in enumerate(zip(entries, files, strict=True))
    )
    return "".join("\t".join(row) + "\n" for row in rows).encode()
