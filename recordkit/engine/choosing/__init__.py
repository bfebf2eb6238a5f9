"""From the inputs to the plan: their labels are indexed, their classes merged, and their records chosen and split."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from recordkit import storage
from recordkit.classes.merging import Merging
from recordkit.classes.own import InputClasses, classes_of_inputs
from recordkit.classes.relabel import GONE
from recordkit.classes.table import ClassTable
from recordkit.core.errors import UsageError
from recordkit.core.report import ReportFields
from recordkit.core.text import plural, some_of
from recordkit.engine.choosing import options
from recordkit.engine.choosing.exclusions import read_exclusions
from recordkit.engine.choosing.rows import Selection
from recordkit.engine.choosing.splits import parts_with_splits
from recordkit.engine.choosing.tasks import refuse_what_cannot_apply, task_of
from recordkit.engine.index import build_index
from recordkit.engine.index_scan import Named
from recordkit.options.option import Settings
from recordkit.options.shared import IMAGE_SET, KEEP_EMPTY, MASKS, NEAR_DUPLICATES, SEED
from recordkit.parallel import Runner
from recordkit.schemas.schema import CLASS_TASKS
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import Part
from recordkit.targets.checks import EXIF
from recordkit.targets.options import LABEL_MAP, POOL, RENAME, SHUFFLE, VAL_BY, fractions
from recordkit.targets.plan import Plan
from recordkit.targets.target import Target


class Preset(NamedTuple):
    """How a command that is short for `convert` differs from it, beyond its target and its options."""

    checks_renames: bool = True
    """If not, a --rename that matches nothing is only a note."""
    joins_inputs: bool = False
    """Whether all inputs become one split, in the order given, with the classes of each image dataset kept apart."""
    as_found: bool = False
    """Whether labels are never at fault: a class that contradicts the others is one more, and masks are kept."""


def choose(
    inputs: Inputs, target: type[Target], settings: Settings, runner: Runner, report: ReportFields, preset: Preset
) -> Plan:
    plan = Plan.of(inputs)
    plan.task = task = task_of(inputs, settings, preset.as_found or preset.joins_inputs)
    refuse_what_cannot_apply(inputs, task, settings)
    # A target that holds instance masks may want them without being asked.
    plan.exif, plan.with_outlines = settings[EXIF], target.read_options(ReadOptions(masks=settings[MASKS])).masks
    parts = parts_with_splits(inputs, settings[IMAGE_SET], task, preset.as_found)
    if settings[POOL]:
        plan.pooled = list(dict.fromkeys(part.origin.split_name or "train" for part in parts))
    if preset.joins_inputs or settings[POOL]:
        parts = _as_one_split(parts, inputs.paths)
    every = classes_of_inputs(inputs)
    by_path = {part.origin.path: every[part.origin.path] for part in parts}
    own_classes = list(dict.fromkeys(by_path.values()))
    exclusions = read_exclusions(settings[options.EXCLUDE], inputs)
    report.notes += exclusions.notes
    if path := settings[options.MARKS]:
        from recordkit.engine.marks.finding import marks_to_apply  # Most conversions need not import it.

        for one in marks_to_apply(path, inputs, report, is_a_part=bool(settings[IMAGE_SET])):
            named = Named(options.MARKS.flag, one.box, one.new_class)
            exclusions.marked.setdefault(one.place.identity, []).append(named)

    is_untouched = preset.as_found and task == "segmentation"
    if is_untouched or not _needs_index(plan, own_classes, target, settings):
        index = None
        for own in own_classes:
            own.learn(None, {})
    else:
        naming, with_hashes = (
            exclusions.naming if exclusions.demands or exclusions.marked else None,
            bool(fractions(settings)),
        )
        index = build_index(parts, by_path, runner, naming, with_hashes, preset.as_found)
    if task in CLASS_TASKS and not is_untouched:
        plan.own_classes = by_path
        plan.classes = _class_table(own_classes, plan, settings, preset, report)
    if index is None:
        for part in parts:
            plan.splits.setdefault(part.origin.split_name or "train", []).append(part)
        return plan

    plan.records_by_file = index.records_by_file()
    rows = Selection(index, plan.classes, needs_a_class=task == "detection" and not settings[KEEP_EMPTY])
    exclusions.require_matches({named.demand for _, _, named in index.named})
    plan.corrections, plan.highest_image_id = rows.apply_named(report), index.highest_image_id
    if settings[POOL] and task in ("classification", "detection") and not rows.needs_a_class:
        _refuse_to_pool_withheld_labels(rows, task)
    rows.count_images()
    _choose_classes(plan.classes, settings, report)
    _choose_rows(rows, plan, settings, report)
    if shares := fractions(settings):
        plan.set_aside, by_class = len(shares), settings[VAL_BY] == "class"
        rows.divide(shares, settings[SEED], by_class, settings[NEAR_DUPLICATES], runner)
    if plan.classes.is_renumbered:
        _close_gaps(plan.classes, rows, settings, report)
    plan.splits = rows.parts_by_split()
    return plan


def _as_one_split(parts: Sequence[Part], paths: Sequence[str]) -> list[Part]:
    def place(part: Part) -> int:
        folders = map(storage.as_folder, paths)
        return next((n for n, path in enumerate(folders) if storage.contains(path, part.origin.path)), len(paths))

    renamed = (dataclasses.replace(part, origin=dataclasses.replace(part.origin, split_name=None)) for part in parts)
    return sorted(renamed, key=place)


def _refuse_to_pool_withheld_labels(rows: Selection, task: str) -> None:
    """Public test sets come without their labels. Any other split without boxes may well hold backgrounds."""
    for origin in rows.splits_without_classes():
        if origin.split == "test" or (origin.split and task == "classification"):
            raise UsageError(
                f"no image of the split {origin.split} has a label ({origin.path}), so --pool would put unlabelled "
                "images into train. Give only the files or folders of the other splits."
            )


def _needs_index(plan: Plan, own_classes: Sequence[InputClasses], target: type[Target], settings: Settings) -> bool:
    """Records whose classes a list tells need not be read twice."""
    if any(map(settings.is_changed, (*options.CHOOSING, LABEL_MAP))) or fractions(settings):
        return True
    if plan.task is None:
        return False
    first = own_classes[0]
    if settings[POOL] or target.needs_index(plan, settings) or plan.task == "segmentation" or plan.datasets:
        return True
    if any(
        (own.task, own.categories, own.first_label) != (plan.task, first.categories, first.first_label)
        for own in own_classes
    ):
        return True
    # The records of shards may name their classes.
    return not first.categories and (len(plan.files) > 1 or not plan.files[0].is_recordio)


def _class_table(
    own_classes: Sequence[InputClasses], plan: Plan, settings: Settings, preset: Preset, report: ReportFields
) -> ClassTable:
    merging: Merging = "by name or id" if settings[options.SAME_CLASSES] or preset.as_found else "by name"
    if preset.joins_inputs:  # Folder 0001 of one face set is not the person 0001 of another.
        merging = "not at all" if plan.task == "classification" else "by name or id"
    is_new_task = plan.task == "classification" and all(own.task != plan.task for own in own_classes)
    table = ClassTable(own_classes, plan.task, settings[RENAME], merging, settings[options.RENUMBER] or is_new_task)
    report.notes += table.notes
    if plan.task == "detection" and any(own.masks and own.masks.is_binary for own in own_classes):
        note = "The masks are black and white, so each connected white region is an object of class 1."
        report.notes.append(note if all(e.name for e in table.all) else f"{note} --rename 1=NAME gives it a name.")
    known = {c.name or str(c.id) for own in own_classes for c in own.categories} if settings[RENAME] else set()
    for old in (old for old in settings[RENAME] if old not in known):
        if preset.checks_renames:
            raise UsageError(f"--rename: {table.describe_miss(old)}")
        report.notes.append(f"--rename did nothing: {table.describe_miss(old)}.")
    return table


def _choose_classes(classes: ClassTable, settings: Settings, report: ReportFields) -> None:
    kept = classes.all
    if settings[options.CLASSES]:
        wanted = classes.named(settings[options.CLASSES], options.CLASSES.flag)
        kept = [entry for entry in kept if entry in wanted]
    if settings[options.EXCLUDE_CLASSES]:
        unwanted = classes.named(settings[options.EXCLUDE_CLASSES], options.EXCLUDE_CLASSES.flag)
        kept = [entry for entry in kept if entry not in unwanted]
    largest, fewest = max((entry.images for entry in kept), default=0), settings[options.MIN_PER_CLASS] or 0
    kept = [entry for entry in kept if entry.images >= fewest]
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


def _choose_rows(rows: Selection, plan: Plan, settings: Settings, report: ReportFields) -> None:
    naming = " and ".join(option.flag for option in (options.EXCLUDE, options.MARKS) if settings[option])
    counts, emptied = {naming: rows.left_out}, rows.has_only_unwanted_classes()
    if plan.task == "classification":
        rows.is_kept &= ~emptied
    counts["their class"] = rows.left_out - sum(counts.values())
    if limit := settings[options.LIMIT]:
        rows.keep_at_most(limit, None if settings[SHUFFLE] is False else settings[SEED])
    counts[options.LIMIT.flag] = rows.left_out - sum(counts.values())
    boxes, classes = rows.boxes_of_unwanted_classes(), sum(not entry.is_kept for entry in plan.classes.all)
    named = sum([*own.values()].count(GONE) for records in plan.corrections.values() for own in records.values())
    if any(settings.is_changed(option) for option in options.CHOOSING if option is not RENAME):
        report.details["left_out"] = {"records": rows.left_out, "boxes": boxes + named, "classes": classes}
    reasons = [f"{plural(count, 'example')} for {reason}" for reason, count in counts.items() if count]
    reasons += [f"{plural(n, 'box')} for {why}" for why, n in (("their class", boxes), (naming, named)) if n]
    if reasons:
        report.notes.append(f"Left out as asked: {', '.join(reasons)}.")
    if boxes and rows.needs_a_class and (rows.is_kept & emptied).any():
        report.notes.append("Images that hold only other classes are refused. --keep-empty keeps them as backgrounds.")


def _close_gaps(classes: ClassTable, rows: Selection, settings: Settings, report: ReportFields) -> None:
    """Nothing in the output tells what a class without a name once was, so the report does."""
    new_ids = classes.close_gaps(rows.classes_set_aside() if settings[VAL_BY] == "class" else ())
    if moved := [f"{old} -> {new}" for old, new in new_ids.items() if old != str(new)]:
        report.details["renumbered"] = new_ids
        report.notes.append(f"The classes are renumbered: {some_of(moved, len(moved))}. --format json lists them all.")
