"""Choosing and splitting, which every target gets.

The labels are read, the classes are merged and chosen, and the examples are kept and split. The result looks
to a target like inputs that held just that.
"""

from __future__ import annotations

from collections.abc import Sequence

from recordkit.core.errors import UsageError
from recordkit.core.report import ReportFields
from recordkit.core.text import plural, quoted, some_of
from recordkit.engine.choosing import options
from recordkit.engine.choosing.exclusions import read_exclusions
from recordkit.engine.choosing.merging import Class, MergedClasses
from recordkit.engine.choosing.reading import read_rows, task_of
from recordkit.engine.choosing.result import chosen_inputs
from recordkit.engine.choosing.rows import ExampleRows, classes_in_val, divide, keep_at_most
from recordkit.engine.choosing.spaces import ClassSpace
from recordkit.engine.choosing.splits import split_to_divide
from recordkit.layout.labelmap import is_background
from recordkit.options.option import Settings
from recordkit.options.shared import KEEP_EMPTY, MASKS, NEAR_DUPLICATES, SEED
from recordkit.parallel import Runner
from recordkit.schemas.schema import Task
from recordkit.sources.chosen import Chosen
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.inputs import Inputs
from recordkit.targets.checks import IMAGE_OPTIONS
from recordkit.targets.options import RENAME, SHUFFLE, VAL_BY, VAL_FRACTION
from recordkit.targets.target import Target


def choose(
    inputs: Inputs,
    target: type[Target],
    settings: Settings,
    runner: Runner,
    report: ReportFields,
    is_strict: bool = True,
) -> Chosen:
    """Apply the options that choose and split. Without `is_strict`, a --rename that matches nothing is only a note."""
    task = task_of(inputs, settings)
    _refuse_what_cannot_apply(task, settings)
    exclusions = read_exclusions(settings[options.EXCLUDE], inputs.schemas)
    report.notes += exclusions.notes
    rows = read_rows(inputs, settings, task, exclusions, target.copies_records(inputs, settings), runner)
    spaces = list(dict.fromkeys(some.space for some in rows))
    for space in spaces:
        space.learn(some.census for some in rows if some.space is space)
    need_ids = settings[options.RENUMBER] or task != "detection" or any(space.task != task for space in spaces)
    classes = MergedClasses(spaces, settings[RENAME], settings[options.SAME_CLASSES], need_ids)
    report.notes += classes.notes
    if task == "detection" and any(space.masks and space.masks.is_binary for space in spaces):
        note = "The masks are black and white, so each connected white region is an object of class 1."
        report.notes.append(note if all(e.name for e in classes.all) else f"{note} --rename 1=NAME gives it a name.")
    _note_backgrounds(spaces, report)
    _check_renames(classes, rows, settings, report, is_strict)
    for some in rows:
        some.count_images(classes)
    _choose_classes(classes, settings, report)
    _choose_rows(rows, classes, task, settings, report)
    divided = _divide(rows, task, settings, runner)
    renumbers = settings[options.RENUMBER] or (task == "classification" and all(s.task != task for s in spaces))
    if renumbers:
        _renumber(classes, classes_in_val(rows) if settings[VAL_BY] == "class" else set(), report)
    # A target that holds instance masks may want them without being asked.
    with_outlines = target.read_options(ReadOptions(masks=settings[MASKS])).masks
    chosen = chosen_inputs(inputs, rows, classes, task, divided, settings, with_outlines)
    chosen.is_renumbered = renumbers
    return chosen


def _refuse_what_cannot_apply(task: Task | None, settings: Settings) -> None:
    for option in options.CLASS_CHOICES:
        if settings.is_changed(option) and task not in ("detection", "classification", "segmentation"):
            raise UsageError(f"{option.flag} needs classes, and no known schema finds any in these records")
    for option in IMAGE_OPTIONS:
        if settings.is_changed(option) and task is None:
            raise UsageError(f"{option.flag} needs images, and no known schema finds any in these records")
    if settings.is_changed(VAL_BY) and not settings[VAL_FRACTION]:
        raise UsageError("--val-by says how --val-fraction divides the data; give that too")
    if settings[NEAR_DUPLICATES] and not settings[VAL_FRACTION]:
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


def _note_backgrounds(spaces: Sequence[ClassSpace], report: ReportFields) -> None:
    """Class 0 of a mask is never renumbered, so inputs that mean different things by it become one there."""
    zeros = (c.name for space in spaces if space.masks for c in space.categories if c.id == 0 and c.name)
    if len(names := list(dict.fromkeys("background" if is_background(name) else name for name in zeros))) > 1:
        report.notes.append(f"The inputs call class 0 {' and '.join(map(quoted, names))}, and those become one class.")


def _check_renames(
    classes: MergedClasses, rows: Sequence[ExampleRows], settings: Settings, report: ReportFields, is_strict: bool
) -> None:
    spaces = {some.space for some in rows} if settings[RENAME] else set()
    known = {category.name or str(category.id) for space in spaces for category in space.categories}
    for old in (old for old in settings[RENAME] if old not in known):
        if is_strict:
            raise UsageError(f"--rename: {classes.describe_miss(old)}")
        report.notes.append(f"--rename did nothing: {classes.describe_miss(old)}.")


def _choose_classes(classes: MergedClasses, settings: Settings, report: ReportFields) -> None:
    kept = classes.all
    if settings[options.CLASSES]:
        wanted = classes.named(settings[options.CLASSES], options.CLASSES.flag)
        kept = [entry for entry in kept if entry in wanted]
    if settings[options.EXCLUDE_CLASSES]:
        unwanted = classes.named(settings[options.EXCLUDE_CLASSES], options.EXCLUDE_CLASSES.flag)
        kept = [entry for entry in kept if entry not in unwanted]
    largest = max((entry.images for entry in kept), default=0)
    kept = [entry for entry in kept if entry.images >= (settings[options.MIN_PER_CLASS] or 0)]
    chosen = set(sorted(kept, key=lambda entry: -entry.images)[: settings[options.MAX_CLASSES]])
    if classes.all and not chosen:
        cause = f"; the largest is in {plural(largest, 'image')}" if largest else ""
        raise UsageError(f"these options leave no class{cause}")
    if left_out := [entry for entry in classes.all if entry not in chosen]:
        for entry in left_out:
            entry.is_kept = False
        report.notes.append(
            f"Kept {len(chosen):,} of {plural(len(classes.all), 'class')}. "
            f"Left out as asked: {some_of(map(classes.title, left_out), len(left_out))}."
        )


def _choose_rows(
    rows: Sequence[ExampleRows], classes: MergedClasses, task: Task | None, settings: Settings, report: ReportFields
) -> None:
    classes_left_out = sum(not entry.is_kept for entry in classes.all)
    counts = {options.EXCLUDE.flag: _left_out(rows)}
    if classes_left_out and task == "classification":
        for some in rows:
            some.is_kept &= ~some.has_only_unwanted_classes()
    counts["their class"] = _left_out(rows) - sum(counts.values())
    if limit := settings[options.LIMIT]:
        seed = None if settings[SHUFFLE] is False else settings[SEED]
        for split in dict.fromkeys(some.split for some in rows):
            keep_at_most(limit, [some for some in rows if some.split == split], _needs_a_class(task, settings), seed)
    counts[options.LIMIT.flag] = _left_out(rows) - sum(counts.values())
    boxes = sum(some.objects_left_out(classes) for some in rows) if classes_left_out else 0
    if any(settings.is_changed(option) for option in options.CHOOSING if option is not RENAME):
        report.details["left_out"] = {"records": _left_out(rows), "boxes": boxes, "classes": classes_left_out}
    reasons = [f"{plural(count, 'example')} for {reason}" for reason, count in counts.items() if count]
    if boxes:
        reasons.append(f"{plural(boxes, 'box')} for their class")
    if reasons:
        report.notes.append(f"Left out as asked: {', '.join(reasons)}.")
    is_any_emptied = boxes and any((some.is_kept & some.has_only_unwanted_classes()).any() for some in rows)
    if is_any_emptied and _needs_a_class(task, settings):
        report.notes.append("Images that hold only other classes are refused. --keep-empty keeps them as backgrounds.")


def _renumber(classes: MergedClasses, last: set[Class], report: ReportFields) -> None:
    """Nothing in the output tells what a class without a name once was, so the report does."""
    new_ids = classes.renumber(last)
    if moved := [f"{old} -> {new}" for old, new in new_ids.items() if old != str(new)]:
        report.details["renumbered"] = new_ids
        report.notes.append(f"The classes are renumbered: {some_of(moved, len(moved))}. --format json lists them all.")


def _left_out(rows: Sequence[ExampleRows]) -> int:
    return sum(int((~some.is_kept).sum()) for some in rows)


def _needs_a_class(task: Task | None, settings: Settings) -> bool:
    return task == "detection" and not settings[KEEP_EMPTY]


def _divide(rows: Sequence[ExampleRows], task: Task | None, settings: Settings, runner: Runner) -> str | None:
    """The split that becomes train and val, if one does."""
    if not (fraction := settings[VAL_FRACTION]):
        return None
    split = split_to_divide(list(dict.fromkeys(some.split for some in rows)))
    own, by_class = [some for some in rows if some.split == split], settings[VAL_BY] == "class"
    divide(own, fraction, settings[SEED], _needs_a_class(task, settings), by_class, settings[NEAR_DUPLICATES], runner)
    return split
