"""Every rule's name, family and severity. Their texts are in rules.yaml, and are loaded only to be shown."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Iterable
from importlib import resources
from typing import NamedTuple

from recordkit.core.errors import UsageError
from recordkit.core.findings import Finding, Location, Severity
from recordkit.core.sample import Defect
from recordkit.core.text import valid_unicode

# A trailing "?" marks a warning.
_RULES = {
    "files": "truncated-file corrupt-record not-a-record-file empty-file missing-shard manifest-mismatch bad-index"
    " record-too-large header-lookalike?",
    "features": "unparsable-record missing-feature wrong-type length-mismatch",
    "boxes": "no-boxes box-not-finite box-inverted box-zero-area box-out-of-bounds box-duplicate? mask-invalid"
    " box-rotated? keypoints-invalid",
    "labels": "label-zero label-unknown label-conflict label-gap?",
    "images": "image-missing image-undecodable image-damaged image-size-mismatch image-format-mismatch?"
    " image-not-rgb? image-rotated? image-oversized?",
    "dataset": "duplicate-image? duplicate-id? split-leak? class-not-in-val?",
    "sources": "annotation-unreadable annotation-orphan annotation-missing annotation-misnamed? split-missing?"
    " ids-from-zero? annotation-shared? class-unnamed?",
    "trainer": "source-id-not-numeric source-id-too-large too-many-boxes",
    "batch": "last-batch-of-one? shared-memory?",
}
FAMILIES = {family: tuple(names.replace("?", "").split()) for family, names in _RULES.items()}
SEVERITIES: dict[str, Severity] = {
    name.rstrip("?"): "warning" if name.endswith("?") else "error"
    for names in _RULES.values()
    for name in names.split()
}
ALL = frozenset(SEVERITIES)


class Rule(NamedTuple):
    name: str
    family: str
    severity: Severity
    finds: str
    symptom: str
    fix: str
    errors: tuple[str, ...]
    """Messages that trainers print for it."""


@functools.cache
def rules() -> dict[str, Rule]:
    import yaml

    source = resources.files("recordkit.rules").joinpath("rules.yaml").read_text("utf-8")
    texts = yaml.load(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return {
        name: Rule(name, family, SEVERITIES[name], errors=tuple(texts[name].pop("errors", ())), **texts[name])
        for family, names in FAMILIES.items()
        for name in names
    }


def expand(names: str | Iterable[str]) -> frozenset[str]:
    """The rules meant by names of rules and families, each perhaps a list with commas."""
    chosen: set[str] = set()
    for entry in [names] if isinstance(names, str) else names:
        for name in entry.lower().replace(",", " ").split():
            if name not in ALL and name not in FAMILIES:
                close = difflib.get_close_matches(name, [*SEVERITIES, *FAMILIES], 1)
                hint = f"Did you mean {close[0]}? " if close else ""
                raise UsageError(f"there is no rule or family {name!r}. {hint}`recordkit rules` lists them.")
            chosen.update(FAMILIES.get(name, (name,)))
    return frozenset(chosen)


def is_error(defect: Defect) -> bool:
    return SEVERITIES[defect.rule] == "error"


def finding(location: Location, defect: Defect) -> Finding:
    file, record, offset, image, image_id = location
    return Finding(
        defect.rule,
        SEVERITIES[defect.rule],
        valid_unicode(file),
        record,
        offset,
        image and valid_unicode(image),
        image_id,
        defect.box,
        valid_unicode(defect.message),
        defect.action,
    )
