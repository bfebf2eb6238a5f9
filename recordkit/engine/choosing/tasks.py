"""The task of a conversion's output, and the options that it rules out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from recordkit.core.errors import RecordkitError, UsageError
from recordkit.engine.choosing.options import CLASS_CHOICES, TASK
from recordkit.options.option import Settings
from recordkit.options.shared import NEAR_DUPLICATES
from recordkit.rules.boxes.readings import BOX_READING
from recordkit.schemas.schema import CLASS_TASKS, Task
from recordkit.sources.inputs import Inputs
from recordkit.targets.checks import EXIF, IMAGE_OPTIONS, MIN_BOX_SIZE
from recordkit.targets.options import VAL_BY, fractions
from recordkit.targets.pictures import stated_images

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


def task_of(inputs: Inputs, settings: Settings, is_lenient: bool = False) -> Task | None:
    """Raises unless every input can serve it. `is_lenient` lets whole images go together whatever their labels."""
    if not (tasks := inputs.tasks):
        causes = [f"{place.file}: {defect.message}" for place, defect in inputs.defects_of_files]
        raise RecordkitError(causes[0] if causes else f"{inputs.paths[0]} holds nothing to convert")
    first, asked = min(tasks, key=lambda path: is_lenient and tasks[path] not in CLASS_TASKS), settings[TASK]
    for path, task in tasks.items():
        is_loose = is_lenient and {task, tasks[first]} <= {"classification", "regression", "unlabelled"}
        if asked is None and task != tasks[first] and not is_loose:
            raise UsageError(
                f"{first} holds {_HOLDS[tasks[first]]}, and {path} holds {_HOLDS[task]}; "
                "convert them apart, or name the output's --task"
            )
        if asked not in (None, task, *_CAN_BECOME.get(task, ())):
            raise UsageError(f"{path} holds {_HOLDS[task]}, of which nothing can be made for --task {asked}")
    for option in (MIN_BOX_SIZE, BOX_READING):
        if settings.is_changed(option) and "detection" not in (asked, *tasks.values()):
            raise UsageError(f"{option.flag} needs boxes, and {first} holds {_HOLDS[tasks[first]]}")
    return asked or tasks[first]


def refuse_what_cannot_apply(inputs: Inputs, task: Task | None, settings: Settings) -> None:
    for option in CLASS_CHOICES:
        if settings.is_changed(option) and task not in CLASS_TASKS:
            raise UsageError(f"{option.flag} needs classes, and no known schema finds any in these records")
    has_stated_images = any(map(stated_images, inputs.schemas.values()))
    for option in IMAGE_OPTIONS:
        if settings.is_changed(option) and task is None and (option is EXIF or not has_stated_images):
            raise UsageError(f"{option.flag} needs images, and no known schema finds any in these records")
    if sum(fractions(settings).values()) >= 1:
        raise UsageError("--val-fraction and --test-fraction leave nothing to train on; their sum must be below 1")
    if settings.is_changed(VAL_BY) and not fractions(settings):
        raise UsageError("--val-by says how --val-fraction divides the data; give that too")
    if settings[NEAR_DUPLICATES] and not fractions(settings):
        raise UsageError(
            "--near-duplicates says how --val-fraction divides the data; give that too, "
            "or drop such copies with `recordkit repair --drop-duplicates --near-duplicates`"
        )
    if settings[VAL_BY] == "class" and task != "classification":
        raise UsageError("--val-by class needs one class for each image")
    if settings[NEAR_DUPLICATES] and task is None:
        raise UsageError("--near-duplicates needs images, and no known schema finds any in these records")
    if settings[NEAR_DUPLICATES] and settings[VAL_BY] == "class":
        raise UsageError("--val-by class sets whole classes aside whatever their images; leave out --near-duplicates")
