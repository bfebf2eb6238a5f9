"""Finding the reading under which a dataset's boxes fit their images, by trying each on all of them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recordkit.core.report import Diagnosis
from recordkit.core.text import plural
from recordkit.rules.boxes.all_boxes import AllBoxes
from recordkit.rules.boxes.readings import EXCHANGED, LAYOUTS, NAMED, NOTATIONS, UNITS, Boxes, Floats, Reading

UNCLEAR = "boxes-unclear"
_MISREAD = "boxes-misread"
_AS_READ = Reading()
_BY_THEMSELVES = (NAMED["pixels-for-fractions"], NAMED["fractions-for-pixels"])
"""These leave sound images alone, so they are worth naming however few boxes they mend."""

_SLOPPY = 0.02  # Hand-drawn boxes overshoot the border by about this much, with no mistake behind it.
_FULLER = 1.5  # How much more of the images one reading must cover than another, for that to decide.
_FEWEST_FOR_A_GROUP = 5  # Fewer bad boxes in a small split are no sign that it was made in another way.


class Mistake(NamedTuple):
    diagnosis: Diagnosis
    reading: Reading | None
    """The one that undoes it, if that is certain."""
    boxes: int
    """How many boxes it has made wrong, those that happen to fit their image too."""
    among: int
    """Out of how many: all, or those of the one split that has the mistake."""

    @property
    def is_in_most(self) -> bool:
        return self.boxes > max(1, self.among / 2)


@dataclass
class _Trial:
    """How the boxes fare under one reading."""

    reading: Reading
    boxes: int = 0
    bad: int = 0
    bad_images: int = 0
    changed: int = 0
    """How many boxes it moves. `near` counts those of them that then lie roughly inside their image."""
    near: int = 0
    mended: int = 0
    """The boxes that were bad, in the images all of whose boxes it makes sound."""
    right: float = 0.0
    """How far the sound boxes reach to the right, and `bottom` how far down."""
    bottom: float = 0.0
    changes: float = 0.0
    """How many things it takes the file to have got wrong."""

    @property
    def fill(self) -> float:
        return min(self.right, 1) * min(self.bottom, 1)

    def add(self, boxes: Boxes, was_bad: np.ndarray) -> None:
        corners = self.reading.corners(boxes)
        is_bad = _are_bad(corners, boxes, _SLOPPY)
        is_changed = (np.abs(corners - boxes.corners) > 1e-6).any(axis=0)
        # No reading makes sense of a box by shrinking it into the first few pixels.
        is_lost = is_changed & (corners[2:] * boxes.frame < 3).all(axis=0)
        is_bad |= is_lost
        self.boxes += len(is_bad)
        self.bad += int(is_bad.sum())
        self.bad_images += int(np.logical_or.reduceat(is_bad, boxes.starts).sum())
        self.changed += int(is_changed.sum())
        self.near += int((was_bad & is_changed & ~is_lost & ~_are_bad(corners, boxes, 0.1)).sum())
        self.mended += int((was_bad & ~boxes.over_image(np.logical_or, is_bad)).sum())
        reach = np.nan_to_num(corners[2:, ~is_bad if self.reading != _AS_READ else slice(None)]).max(axis=1, initial=0)
        self.right, self.bottom = max(self.right, reach[0]), max(self.bottom, reach[1])
        self.changes = max(self.changes, _changes(self.reading, boxes))


def _are_bad(corners: Floats, boxes: Boxes, slack: float) -> np.ndarray:
    """A box without an area, or that is not finite, speaks neither for a reading nor against it."""
    low, high, pixel = corners[:2], corners[2:], 1 / boxes.frame
    is_outside = np.maximum(-low, high - 1) > np.maximum(slack, 1.001 * pixel)
    is_speck = ((low < high) & (high < 1.001 * pixel)).all(axis=0) & (high - low < 0.999 * pixel).any(axis=0)
    is_speck &= boxes.frame.min(axis=0) >= 16
    return np.asarray((((low > high + 1e-7) | is_outside).any(axis=0) | is_speck) & np.isfinite(corners).all(axis=0))


def _changes(reading: Reading, boxes: Boxes) -> float:
    changes = float(bool(reading.unit))
    if reading.unit == "percent" and boxes.in_pixels.all() and boxes.frame.min() < 100:
        changes += 1  # It fits whatever overshoots an image of under 100 pixels.
    if reading.unit == EXCHANGED and boxes.in_pixels.all():
        # In pixels this fits just where exchanging x and y does, and that would keep whole numbers whole.
        pixels = np.nan_to_num(boxes.corners[:2]) * boxes.frame
        changes += bool(np.abs(pixels - pixels.round()).max() < 0.01)
    if layout := LAYOUTS.get(reading.layout):
        changes += not (boxes.notation == layout.notation).any() and not _are_outlines(boxes)
        changes += {"0123": 0, "1032": 1, "0213": 1}.get(layout.order, 2)
    return changes


def _are_outlines(boxes: Boxes) -> bool:
    return bool((boxes.notation == NOTATIONS.index("outline")).all())


def _try(readings: Iterable[Reading], chunks: Iterable[Boxes], most_bad: float = math.inf) -> list[_Trial]:
    """A reading of several changes is given up once it leaves more than `most_bad` boxes bad."""
    trials = list(map(_Trial, readings))
    with np.errstate(all="ignore"):
        for boxes in chunks:
            was_bad = _are_bad(boxes.corners, boxes, _SLOPPY)
            for trial in trials:
                trial.add(boxes, was_bad)
            trials = [trial for trial in trials if trial.changes < 2 or trial.bad <= most_bad]
    return trials


def find_mistake(every: AllBoxes) -> Mistake | None:
    """The mistake in all boxes, or else in one split of one input, which the sound ones around it must not hide."""
    groups = list(every.groups)
    whole = _mistake_in(every, groups)
    each = ((group, _mistake_in(every, [group])) for group in groups if len(groups) > 1)
    faulty = {group: own for group, own in each if own and own.is_in_most and own.boxes >= _FEWEST_FOR_A_GROUP}
    if not faulty:
        return whole
    group, own = next(iter(faulty.items()))
    if whole and whole.reading and not any(_spoils(whole.reading, every.chunks([other])) for other in groups):
        return whole._replace(boxes=own.boxes, among=own.among)
    if whole and whole.is_in_most and not whole.reading and len(faulty) == len(groups):
        return whole
    flags = f", with --boxes {own.reading}" if own.reading else ""
    message = (
        f"In {group}, {own.diagnosis.message} Other boxes are written in another way, so convert each part that has "
        f"this mistake by itself{flags}."
    )
    return own._replace(diagnosis=Diagnosis(own.diagnosis.name, message), reading=None)


def _spoils(reading: Reading, chunks: Iterable[Boxes]) -> bool:
    as_read, reread = _try([_AS_READ, reading], chunks)
    return reread.bad - as_read.bad > 0.2 * as_read.boxes


def _mistake_in(every: AllBoxes, groups: Sequence[str]) -> Mistake | None:
    (as_read,) = _try([_AS_READ], every.chunks(groups))
    bad, total = as_read.bad, as_read.boxes
    if not bad:
        return None
    first = next(every.chunks(groups))
    are_some = bad >= max(min(2, total), 0.05 * total)
    are_many = are_some and (5 * bad >= total or as_read.bad_images >= 5)
    most_bad = min(0.2 * bad, 0.1 * total)
    readings = _candidates(first) if are_many else [*_BY_THEMSELVES, NAMED[EXCHANGED]]
    trials = _try(readings, every.chunks(groups), most_bad)
    fitting = [
        trial
        for trial in trials
        if trial.bad <= most_bad and max(trial.right, trial.bottom) > 0.25
        # Exchanged sides may push few boxes over one border, but they also leave a strip along the other empty.
        if are_many or (trial.reading.unit == EXCHANGED and (are_some or trial.fill > max(0.8, 1.15 * as_read.fill)))
        # One box fits some reading by chance, unless it is in quite another unit.
        if bad > 1 or total > 9 or trial.reading in _BY_THEMSELVES
    ]
    best = _best([trial for trial in fitting if not trial.reading.sorts_corners], total)
    faulty = f"{bad:,} of {plural(total, 'box')} do not fit their image"
    if len(best) > 1:
        choices = " or ".join(f"--boxes {trial.reading}" for trial in best)
        message = (
            f"{faulty}, and the numbers do not tell which reading is right. Convert with {choices}, and look at "
            "each result with `recordkit show -o`."
        )
        return Mistake(Diagnosis(UNCLEAR, message), None, total, total)
    if best := best or [t for t in trials if t.reading in _BY_THEMSELVES and t.near and 2 * t.near >= t.changed]:
        (name, words), count = _describe(best[0].reading, first), best[0].changed
        hidden = f", though only {bad:,} show it" if bad < count else ""
        message = f"{count:,} of {plural(total, 'box')} look like {words}{hidden}."
        return Mistake(Diagnosis(name, message), best[0].reading, count, total)
    if not are_many or bad < 5:
        return None
    if partly := [t for t in trials if t.mended >= 0.9 * bad and t.changes < 2 and not t.reading.sorts_corners]:
        name, words = _describe(partly[0].reading, first)
        message = (
            f"{faulty}, and look like {words}. Other boxes do not fit that reading, so data of two kinds may have "
            f"been mixed. Convert the faulty part by itself, with --boxes {partly[0].reading}."
        )
        return Mistake(Diagnosis(name, message), None, bad, total)
    if fitting:
        message = f"{bad:,} of {plural(total, 'box')} look as if they were drawn from another corner."
        return Mistake(Diagnosis("corners-exchanged", message), fitting[0].reading, bad, total)
    message = (
        f"{faulty}, and no other reading of their numbers does. The images may have been resized, cut or turned "
        "since they were labelled. Look at them with `recordkit show -o` before you let a conversion clip the boxes."
    )
    return Mistake(Diagnosis(UNCLEAR, message), None, 0, total) if 4 * bad >= total else None


def _candidates(boxes: Boxes) -> list[Reading]:
    is_own = {name: (boxes.notation == layout.notation).all() for name, layout in LAYOUTS.items()}
    others = [name for name, layout in LAYOUTS.items() if not (is_own[name] and layout.order == "0123")]
    layouts = ["", *(["yxyx"] if _are_outlines(boxes) else others)]
    readings = [Reading(layout, unit) for layout in layouts for unit in ("", *UNITS)]
    return [*readings[1:], NAMED["corners-exchanged"]]


def _best(fitting: Sequence[_Trial], total: int) -> list[_Trial]:
    """Of several readings that fit, those that change least and fill the images."""

    def is_outdone(trial: _Trial, rival: _Trial) -> bool:
        """Only a far better fill justifies a further change."""
        needed = _FULLER * 3 ** max(0, rival.changes - trial.changes)
        return bool(rival.fill > needed * trial.fill and rival.bad <= trial.bad + 0.05 * total)

    def cost(trial: _Trial) -> float:
        """A further change has to mend more boxes than chance would."""
        return trial.bad + trial.changes * max(1.5, 0.02 * total)

    trials = [trial for trial in fitting if not any(is_outdone(trial, rival) for rival in fitting)]
    return [trial for trial in trials if cost(trial) <= min(map(cost, trials)) + total // 500]


def _describe(reading: Reading, boxes: Boxes) -> tuple[str, str]:
    """The name of the diagnosis, and what the boxes look like."""
    own = int(boxes.notation[0])
    name = next((name for name, named in NAMED.items() if named == reading), _MISREAD)
    if not reading.layout:
        return name, UNITS[reading.unit]
    taken_for = next((layout.words for layout in LAYOUTS.values() if layout.notation == own), "points of x, y")
    unit = f", and like {UNITS[reading.unit]}" if reading.unit else ""
    is_misnamed = name == "size-as-corners" and NOTATIONS[own] != "corners"
    return _MISREAD if is_misnamed else name, f"{LAYOUTS[reading.layout].words} that were read as {taken_for}{unit}"
