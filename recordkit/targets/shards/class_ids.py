"""The class ids of a conversion, from the dataset, `--label-map`, and the label map already in the output."""

from __future__ import annotations

from collections import Counter

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.report import Report
from recordkit.core.text import nearest_name, quoted, some_of
from recordkit.layout import labelmap
from recordkit.layout.labelmap import LabelMap
from recordkit.options.option import Settings
from recordkit.options.shared import KEYPOINTS, OVERWRITE
from recordkit.sources.classes import assign_ids
from recordkit.sources.dataset import Dataset
from recordkit.targets.shards.options import LABEL_MAP, RENAME


def settle_label_map(
    dataset: Dataset, settings: Settings, folder: str, has_other_series: bool, report: Report
) -> tuple[LabelMap, LabelMap | None]:
    """The ids to write by, and the label map to store; None if the one in `folder` is right as it is."""
    path = storage.join(folder, labelmap.FILE_NAME)
    present = _read_from_one(path) if storage.is_file(path) else None
    if (given := settings[LABEL_MAP]) is None:
        labels = stored = assign_ids(dataset, settings[RENAME], present)
    else:
        labels = stored = _read_from_one(given)
        if present and (has_other_series or not settings[OVERWRITE]):
            stored = _joined(present, labels, path)
    if settings[KEYPOINTS]:
        stored = stored.with_keypoints({settings[RENAME].get(c.name, c.name): c.keypoints for c in dataset.categories})
    _explain(dataset, settings, labels, report)
    return labels, None if stored == present else stored


def _read_from_one(path: str) -> LabelMap:
    labels = labelmap.read(path)
    if 0 in labels.names:
        raise UsageError(f"{path} gives {quoted(labels.names[0])} id 0, which is the background's; count from 1")
    return labels


def _joined(present: LabelMap, given: LabelMap, path: str) -> LabelMap:
    for label, name in given.names.items():
        if present.names.get(label, name) != name or present.ids.get(name, label) != label:
            raise UsageError(
                f"--label-map gives {quoted(name)} id {label}, which contradicts {path}; use another folder"
            )
    return present.joined(given)


def _explain(dataset: Dataset, settings: Settings, labels: LabelMap, report: Report) -> None:
    known = [category.name for category in dataset.categories]
    for old in settings[RENAME]:
        if old not in known:
            nearest = nearest_name(old, known)
            hint = f"; the nearest is {quoted(nearest)}" if nearest else ""
            report.notes.append(f"--rename did nothing for {quoted(old)}, which is no class here{hint}.")
    moved = [
        (category.name, category.id, new)
        for category in dataset.categories
        if category.id is not None
        if (new := labels.ids.get(settings[RENAME].get(category.name, category.name))) not in (None, category.id)
    ]
    if moved:
        shifted = all(new == old + 1 for _, old, new in moved) and dataset.shift
        how = "are shifted by 1, since 0 is the background's" if shifted else "are changed to follow the names"
        report.notes.append(
            f"Class ids {how}: {some_of((f'{name} {old} -> {new}' for name, old, new in moved), len(moved))}."
        )
    for name, count in Counter(known).items():
        if count > 1:
            report.notes.append(f"{count} classes are called {quoted(name)}, and become one.")
    spellings: dict[str, str] = {}
    for name in labels.names.values():
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            report.notes.append(f"{quoted(first)} and {quoted(name)} are two classes; --rename would make them one.")
