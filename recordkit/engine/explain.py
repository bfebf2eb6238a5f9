"""The diagnoses of an audit: single mistakes that explain many of its findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from recordkit.core.report import Diagnosis
from recordkit.core.shell import command_line
from recordkit.core.text import plural, quoted, some_of
from recordkit.engine.audit import AuditResult
from recordkit.rules import diagnoses
from recordkit.rules.boxes.all_boxes import AllBoxes
from recordkit.rules.boxes.masks import MaskInvalid
from recordkit.rules.boxes.readings import BOX_READING
from recordkit.rules.features.structure import Kinds
from recordkit.rules.labels.counts import ClassCounts
from recordkit.rules.labels.ids import LabelZero
from recordkit.schemas.catalog import SCHEMAS
from recordkit.schemas.odapi import ODAPI
from recordkit.schemas.roles import CORNERS
from recordkit.sources.inputs import Inputs

EVIDENCE = (AllBoxes, ClassCounts, Kinds)
"""What an audit must gather for `diagnose`."""
FEW_SHARDS = "few-shards"

_OWN_FLAGS = {"pixels-for-fractions": ["--normalize-boxes"], "corners-exchanged": ["--swap-corners"]}


def cures(result: AuditResult) -> dict[str, list[str]]:
    """The flags with which `repair` undoes a mistake, by the name of its diagnosis."""
    found = {diagnoses.LABELS_FROM_ZERO.name: ["--shift-labels", "1"]}
    if (mistake := result.box_mistake) and mistake.reading:
        name = mistake.diagnosis.name
        return {name: _OWN_FLAGS.get(name, [BOX_READING.flag, str(mistake.reading)]), **found}
    return found


def diagnose(result: AuditResult, inputs: Inputs) -> list[Diagnosis]:
    found: list[Diagnosis] = []
    counts = result.findings.counts
    mistakes = dict.fromkeys(schema.contents.mistake for schema in inputs.schemas.values())
    found += [Diagnosis(one.name, one.message) for one in mistakes if one and one.defect.rule in counts]
    if result.box_mistake:
        found.append(result.box_mistake.diagnosis)
    scopes = result.seen.each(ClassCounts)
    if LabelZero.name in counts and any(scope.counts_from_zero() for scope in scopes):
        found.append(diagnoses.LABELS_FROM_ZERO)
    found += diagnoses.image_diagnoses(result.hints, counts)
    if (count := result.hints[diagnoses.WRONG_FORM]) and MaskInvalid.name in counts:
        # `repair` would leave these records out, since only the whole dataset tells what a colour means.
        masks, conversion = plural(count, "class mask"), command_line("convert", inputs.paths, "-o", "converted")
        message = f"The form of {masks} is not 8-bit grey PNG. A conversion saves all masks in that."
        found.append(Diagnosis(diagnoses.WRONG_FORM, message, conversion))
    return [*found, *_misnamed_keys(result, inputs), *_few_shards(result, inputs)]


def _few_shards(result: AuditResult, inputs: Inputs) -> Iterator[Diagnosis]:
    faulty = {file.path: errors for file in inputs.files if (errors := result.errors_by_file[file.path])}
    if sum(faulty.values()) >= 5 and 4 * len(faulty) <= len(inputs.files):
        yield Diagnosis(
            FEW_SHARDS,
            f"All errors are confined to {len(faulty)} of {len(inputs.files):,} files, which may come from another "
            f"run or a bad copy: {some_of(faulty, shown=3)}.",
        )


def _misnamed_keys(result: AuditResult, inputs: Inputs) -> Iterator[Diagnosis]:
    misses: dict[str, str] = {}
    for kinds in result.seen.each(Kinds):
        misses |= _near_misses(Counter({key: count for (key, kind), count in kinds.counts.items() if kind}))
    is_detection = any(schema.is_detection for schema in inputs.schemas.values())
    if sum("bbox" in meant for meant in misses.values()) >= 2 or (misses and is_detection and result.findings.errors):
        pairs = some_of((f"{quoted(found)} for {meant}" for found, meant in misses.items()), shown=3)
        yield Diagnosis("near-miss-keys", f"Trainers will not find keys that are a near miss of theirs: {pairs}.")


def _near_misses(keys: Counter[str]) -> dict[str, str]:
    """Keys that were probably meant to be a detection key which some records lack, and that key."""

    def essence(key: str) -> str:
        words = key.lower().replace("_", "").replace("-", "").replace(".", "/").split("/")
        last = "".join(word.removesuffix("s") for word in words if word not in ("image", "images", "object", "objects"))
        return last.replace("bboxe", "").replace("bbox", "").replace("box", "").replace("classe", "clas")

    wanted = [ODAPI.keys[role] for role in ("image", *CORNERS, "labels", "names")]
    absent = {essence(key): key for key in wanted if keys[key] < max(keys.values(), default=0)}
    known = {key for schema in SCHEMAS for key in schema.keys.values()}
    return {key: absent[essence(key)] for key in sorted(keys) if key not in known and essence(key) in absent}
