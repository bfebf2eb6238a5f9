"""The diagnoses of an audit: single mistakes that explain many of its findings."""

from __future__ import annotations

from collections import Counter

from recordkit.core.report import Diagnosis
from recordkit.engine.audit import AuditResult
from recordkit.rules import diagnoses
from recordkit.rules.boxes.all_boxes import AllBoxes
from recordkit.rules.boxes.masks import MaskInvalid
from recordkit.rules.boxes.readings import BOX_READING
from recordkit.rules.features.structure import Kinds
from recordkit.rules.labels import class_masks
from recordkit.rules.labels.counts import ClassCounts
from recordkit.rules.labels.ids import LabelZero
from recordkit.sources.inputs import Inputs

EVIDENCE = (AllBoxes, ClassCounts, Kinds)
"""What an audit must gather for `diagnose`."""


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
    if result.hints[class_masks.WRONG_FORM] and MaskInvalid.name in counts:
        found.append(class_masks.wrong_form_diagnosis(result.hints[class_masks.WRONG_FORM], inputs.paths))
    misses: dict[str, str] = {}
    for kinds in result.seen.each(Kinds):
        misses |= diagnoses.near_misses(Counter({key: count for (key, kind), count in kinds.counts.items() if kind}))
    is_detection = any(schema.is_detection for schema in inputs.schemas.values())
    if sum("bbox" in meant for meant in misses.values()) >= 2 or (misses and is_detection and result.findings.errors):
        found.append(diagnoses.near_miss_diagnosis(misses))
    errors_by_file = Counter({file.path: result.errors_by_file[file.path] for file in inputs.files})
    if few := diagnoses.few_files_diagnosis(errors_by_file, len(inputs.files)):
        found.append(few)
    return found
