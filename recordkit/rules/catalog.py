"""The list of rules, and all that is derived from it."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Iterable

from recordkit.core.errors import UsageError
from recordkit.core.findings import Finding
from recordkit.core.sample import Defect, Location, Severity
from recordkit.core.text import valid_unicode
from recordkit.rules.annotation_files import faults
from recordkit.rules.boxes import coordinates, keypoints, masks
from recordkit.rules.config.rule import ConfigMismatch
from recordkit.rules.dataset import copies
from recordkit.rules.features import structure, values
from recordkit.rules.files import framing, manifest, packs
from recordkit.rules.images import colors, content, size
from recordkit.rules.labels import absent, class_masks, ids, names, order, shares
from recordkit.rules.rule import Rule
from recordkit.rules.subjects import PIXELS
from recordkit.rules.trainers import batching, input_code
from recordkit.rules.typed import rules as typed


def _family(name: str, *rules: Rule) -> tuple[Rule, ...]:
    for rule in rules:
        rule.family = name
    return rules


RULES: list[Rule] = [
    *_family(
        "files",
        framing.TruncatedFile(),
        framing.CorruptRecord(),
        framing.NotARecordFile(),
        framing.EmptyFile(),
        framing.MissingShard(),
        framing.RecordTooLarge(),
        manifest.ManifestMismatch(),
        packs.BadIndex(),
        packs.HeaderLookalike(),
    ),
    *_family(
        "features",
        structure.UnparsableRecord(),
        structure.MissingFeature(),
        structure.WrongType(),
        structure.LengthMismatch(),
        values.OddLength(),
        values.FeatureAbsent(),
        values.ValueNotFinite(),
        values.ValueOutOfRange(),
        values.RawSizeMismatch(),
        typed.ShapeMismatch(),
        typed.ValueUndecodable(),
        typed.StepsMisaligned(),
        typed.EpisodeEmpty(),
        typed.EpisodeFlags(),
    ),
    *_family(
        "images",
        content.ImageMissing(),
        content.ImageUndecodable(),
        content.ImageDamaged(),
        content.ImageFormatMismatch(),
        size.ImageSizeMismatch(),
        size.ImageSizeOdd(),
        colors.ImageBlank(),
        size.ImageRotated(),
        size.ImageOversized(),
        colors.ImageNotRgb(),
    ),
    *_family(
        "boxes",
        coordinates.NoBoxes(),
        coordinates.BoxNotFinite(),
        coordinates.BoxInverted(),
        coordinates.BoxZeroArea(),
        coordinates.BoxOutOfBounds(),
        coordinates.BoxDuplicate(),
        faults.BoxRotated(),
        masks.MaskInvalid(),
        keypoints.KeypointsInvalid(),
    ),
    *_family(
        "labels",
        ids.LabelZero(),
        ids.LabelUnknown(),
        ids.LabelConflict(),
        absent.LabelGap(),
        names.ClassNamesAlike(),
        input_code.LabelMapInvalid(),
        class_masks.MaskAllIgnored(),
        order.SortedByClass(),
    ),
    *_family(
        "dataset",
        copies.DuplicateImage(),
        copies.NearDuplicate(),
        copies.ConflictingDuplicate(),
        copies.DuplicateRecord(),
        copies.DuplicateId(),
        copies.SplitLeak(),
        absent.ClassNotInVal(),
        shares.SplitSkew(),
    ),
    *_family(
        "sources",
        faults.AnnotationUnreadable(),
        faults.AnnotationOrphan(),
        faults.AnnotationMissing(),
        faults.AnnotationMisnamed(),
        faults.AnnotationShared(),
        faults.ClassUnnamed(),
        faults.SplitMissing(),
        faults.IdsFromZero(),
        faults.AnnotationIdRepeated(),
        faults.AnnotationIdType(),
        faults.AnnotationIncomplete(),
        faults.AnnotationNonstandard(),
        faults.AreaMismatch(),
        faults.TooManyToScore(),
    ),
    *_family(
        "trainer",
        input_code.SourceIdNotNumeric(),
        input_code.SourceIdTooLarge(),
        input_code.TooManyBoxes(),
        input_code.ClassTextUnmatched(),
        input_code.TrainerCannotRead(),
        ConfigMismatch(),
    ),
    *_family(
        "batch",
        batching.LastBatchOfOne(),
        batching.SharedMemory(),
    ),
]
"""They run in this order, and the reference lists them in it."""


@functools.cache
def rule_named(name: str) -> Rule:
    return next(rule for rule in RULES if rule.name == name)


def families() -> dict[str, list[Rule]]:
    by_family: dict[str, list[Rule]] = {}
    for rule in RULES:
        by_family.setdefault(rule.family, []).append(rule)
    return by_family


def expand(names: str | Iterable[str]) -> frozenset[str]:
    """The rules meant by names of rules and families, each perhaps a list with commas."""
    meanings = {rule.name: [rule] for rule in RULES} | families()
    chosen: set[str] = set()
    for entry in [names] if isinstance(names, str) else names:
        for name in entry.lower().replace(",", " ").split():
            if name not in meanings:
                close = difflib.get_close_matches(name, meanings, 1)
                hint = f"Did you mean {close[0]}? " if close else ""
                raise UsageError(f"there is no rule or family {name!r}. {hint}`recordkit rules` lists them.")
            chosen.update(rule.name for rule in meanings[name])
    return frozenset(chosen)


def severity_of(defect: Defect) -> Severity:
    return defect.severity or rule_named(defect.rule).severity


def is_error(defect: Defect) -> bool:
    return severity_of(defect) == "error"


def is_a_loss(defects: Iterable[Defect]) -> bool:
    return any(defect.action == "refused" and rule_named(defect.rule).is_a_loss for defect in defects)


def finding(location: Location, defect: Defect, fingerprint: str | None = None) -> Finding:
    file, record, offset, image, image_id, path = as_reported(location)
    return Finding(
        defect.rule,
        severity_of(defect),
        file,
        record,
        offset,
        image,
        image_id,
        defect.box,
        valid_unicode(defect.message),
        defect.action,
        defect.other and as_reported(defect.other),
        path,
        fingerprint,
    )


def as_reported(place: Location) -> Location:
    """The place as a finding spells it, with an escape for each byte of a name that is not UTF-8."""
    image, path = (name and valid_unicode(name) for name in (place.image, place.path))
    return place._replace(file=valid_unicode(place.file), image=image, path=path)


def off_without_pixels() -> list[str]:
    """The errors that --fast cannot find, for `skipped_rules`. `not_checked` names the warnings too."""
    return [rule.name for rule in RULES if rule.needs is PIXELS and rule.severity == "error"]
