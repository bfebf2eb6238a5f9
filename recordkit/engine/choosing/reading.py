"""Which inputs a conversion reads, what it makes of them, and the census of their examples."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence

from recordkit.containers.files import RecordFile
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.engine.choosing.census import Census, census_of_range, census_of_samples
from recordkit.engine.choosing.exclusions import Exclusions
from recordkit.engine.choosing.options import CHOOSING, TASK
from recordkit.engine.choosing.rows import ExampleRows
from recordkit.engine.choosing.spaces import ClassSpace, space_of_dataset, spaces_of_files
from recordkit.engine.choosing.splits import common_names, split_names_of_files
from recordkit.engine.reader import map_parts
from recordkit.layout.splits import split_in
from recordkit.options.option import Settings
from recordkit.options.shared import IMAGE_SET
from recordkit.parallel import Runner
from recordkit.schemas.schema import Task
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import SampleList, byte_ranges
from recordkit.sources.splits import choose_split
from recordkit.targets.options import VAL_FRACTION

_CAN_BECOME: Mapping[Task | None, Sequence[Task]] = {
    "detection": ("segmentation", "classification"),
    "segmentation": ("detection",),
}
_HOLDS: Mapping[Task | None, str] = {
    None: "records without images",
    "detection": "boxes",
    "classification": "a class for each image",
    "segmentation": "class masks",
    "regression": "numbers for each image",
    "unlabelled": "images without labels",
}


def task_of(inputs: Inputs, settings: Settings) -> Task | None:
    """The task of the output. Raises unless every input can serve it."""
    tasks = {file.path: inputs.schemas[file.path].task for file in inputs.files if not file.defect}
    tasks |= {dataset.path: dataset.task for dataset in inputs.datasets}
    if not tasks:
        causes = [f"{place.file}: {defect.message}" for place, defect in inputs.defects_of_files]
        raise RecordkitError(causes[0] if causes else f"{inputs.paths[0]} holds nothing to convert")
    first, asked = next(iter(tasks)), settings[TASK]
    for path, task in tasks.items():
        if asked is None and task != tasks[first]:
            raise UsageError(
                f"{first} holds {_HOLDS[tasks[first]]}, and {path} holds {_HOLDS[task]}; "
                "convert them apart, or name the output's --task"
            )
        if asked not in (None, task, *_CAN_BECOME.get(task, ())):
            raise UsageError(f"{path} holds {_HOLDS[task]}, of which nothing can be made for --task {asked}")
    return asked or tasks[first]


def read_rows(
    inputs: Inputs, settings: Settings, task: Task | None, exclusions: Exclusions, is_copied: bool, runner: Runner
) -> list[ExampleRows]:
    """The rows of all inputs. Record files are read only if some choice depends on their records; else their rows
    have an empty census. `is_copied` tells that the target takes such records as they are."""
    files = [file for file in inputs.files if not file.defect]
    splits = split_names_of_files(files)
    files = _in_image_set(files, splits, settings[IMAGE_SET], inputs.paths[0])
    common = common_names([{splits[file.path] for file in files}, *(dataset.splits for dataset in inputs.datasets)])
    spaces = spaces_of_files(inputs, files)
    ranges, censuses = byte_ranges([inputs.origin(file) for file in files]), []
    if files and _needs_census(inputs, files, list(spaces.values()), settings, task, is_copied):
        count = functools.partial(census_of_range, exclusions, bool(settings[VAL_FRACTION]))
        results = list(map_parts(runner, count, ranges, "Reading labels"))
        ranges = [
            dataclasses.replace(part, start=getattr(at.part, "start", 0), is_aligned=True, first_record=at.first_record)
            for part, (at, _) in zip(ranges, results, strict=True)
        ]
        censuses = [census for _, census in results]
    rows = []
    for part, census in zip(ranges, censuses or [Census() for _ in ranges], strict=True):
        name = splits[part.file.path]
        rows.append(ExampleRows(part, common.get(name, name), spaces[part.file.path], census))
    for dataset in inputs.datasets:
        space = space_of_dataset(dataset)
        for name, samples in (dataset.splits or {"train": []}).items():
            census = census_of_samples(samples, dataset.task == "detection", exclusions, runner)
            rows.append(
                ExampleRows(SampleList(dataset.origin(name), samples), common.get(name, name), space, census, dataset)
            )
    exclusions.require_matches({entry for some in rows for entry in some.census.matched})
    return rows


def _in_image_set(
    files: list[RecordFile], splits: Mapping[str, str], wanted: str | None, path: str
) -> list[RecordFile]:
    if wanted is None or not files:
        return files
    names = {name for name in splits.values() if wanted in (name, split_in(name))}
    names = names or set(choose_split(dict.fromkeys(splits.values()), wanted, path))
    return [file for file in files if splits[file.path] in names]


def _needs_census(
    inputs: Inputs,
    files: Sequence[RecordFile],
    spaces: Sequence[ClassSpace],
    settings: Settings,
    task: Task | None,
    is_copied: bool,
) -> bool:
    if any(settings.is_changed(option) for option in CHOOSING) or settings[VAL_FRACTION]:
        return True
    if task is None:
        return False
    first = spaces[0]
    if inputs.datasets or not is_copied or task == "segmentation" or any(space.task != task for space in spaces):
        return True
    if first.categories:
        return any((space.categories, space.first_label) != (first.categories, first.first_label) for space in spaces)
    return len(files) > 1 or not files[0].is_recordio  # The records of shards may name their classes.
