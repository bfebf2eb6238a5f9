"""The Labels rules: those of one sample, and those that need the whole dataset."""

from __future__ import annotations

import difflib
import shlex
import struct
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from recordkit.core.numbers import FLOAT32_EXACT
from recordkit.core.sample import Defect, Sample
from recordkit.core.statistics import ClassKey
from recordkit.core.text import plural, quoted, some_of
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.boxes import describe_origin
from recordkit.rules.policy import Policy


def pairs_of(sample: Sample) -> list[ClassKey]:
    if sample.objects is not None:
        return [(thing.label, thing.name) for thing in sample.objects]
    return [] if sample.label is None else [(sample.label, sample.label_name)]


def check_labels(sample: Sample, policy: Policy, skip: Collection[int | None]) -> list[Defect]:
    pairs = pairs_of(sample)
    problems = {pair: problem for pair in set(pairs) if (problem := _judge(*pair, policy))}
    return place_problems(sample, problems, skip) if problems else []


def place_problems(sample: Sample, problems: dict[ClassKey, Defect], skip: Collection[int | None] = ()) -> list[Defect]:
    """A defect for each box, or for the image, whose class has a problem."""
    if sample.objects is None:
        return [problems[pair] for pair in pairs_of(sample) if pair in problems]
    return [
        Defect(problem.rule, describe_origin(thing) + problem.message, index)
        for index, thing in enumerate(sample.objects)
        if (problem := problems.get((thing.label, thing.name))) and index not in skip
    ]


def check_float32(labels: Sequence[float]) -> Defect | None:
    """RecordIO stores labels as float32, which would turn a large whole number into another."""
    for label in labels:
        if abs(label) > FLOAT32_EXACT and (
            abs(label) > 1e38 or struct.unpack("f", struct.pack("f", label))[0] != label
        ):
            return Defect("label-unknown", f"label {label:.0f} is past 2^24, and RecordIO's float32 would round it")
    return None


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold()[:100], folded, 1, 0.7)
    return folded[close[0]] if close else None


def rename_option(name: str, nearest: str) -> str:
    return f"--rename {shlex.quote(f'{name}={nearest}')}"


def conflicts(pairs: Counter[ClassKey], first_label: int, names_may_repeat: bool) -> dict[ClassKey, Defect]:
    """Without a label map, the commonest name of an id, and the commonest id of a name, count as right."""
    names: dict[int, str] = {}
    ids: dict[str, int] = {}
    problems: dict[ClassKey, Defect] = {}
    for (label, name), _ in pairs.most_common():
        if label is None or name is None or label < first_label:
            continue
        if label in names:
            message = f"id {label} is {quoted(name)} here, but {quoted(names[label])} elsewhere"
        elif name in ids and not names_may_repeat:
            message = f"{quoted(name)} has id {label} here, but {ids[name]} elsewhere"
        else:
            names[label], ids[name] = name, label
            continue
        problems[label, name] = Defect("label-conflict", message)
    return problems


def gap(pairs: Iterable[ClassKey], first_label: int, label_map: LabelMap | None) -> Defect | None:
    known = label_map.ids if label_map else {}
    used = {known.get(name or "", first_label - 1) if label is None else label for label, name in pairs}
    used = {label for label in used if label >= first_label and (not label_map or label in label_map.names)}
    if not used:
        return None
    highest = max(used)
    absent: Iterator[object]
    if label_map:
        ids = [label for label in sorted(label_map.names) if label < highest and label not in used]
        count, absent = len(ids), (f"{label} ({label_map.names[label]})" for label in ids)
    else:
        count = highest - first_label + 1 - len(used)
        absent = (label for label in range(first_label, highest) if label not in used)
    if not count:
        return None
    return Defect(
        "label-gap", f"ids reach {highest}, but no example has {plural(count, 'id')}: {some_of(absent, count)}"
    )


def counts_from_zero(pairs: Counter[ClassKey], label_map: LabelMap | None, num_classes: int | None) -> bool:
    """Whether id 0 is a class like the others, and not a stray for a name that the writer did not know."""
    names: dict[int, set[str | None]] = defaultdict(set)
    for label, name in pairs:
        if label is not None:
            names[label].add(name)
    if len(names.get(0, ())) != 1 or (num_classes is not None and max(names) >= num_classes):
        return False
    (name,) = names[0]
    if label_map and name is not None:
        named = [(label, label_map.ids.get(name or "")) for label, name in pairs if label is not None]
        return label_map.ids.get(name) == 0 or 2 * sum(known == label + 1 for label, known in named) > len(named)
    if name is not None and any(name in others for label, others in names.items() if label):
        return False
    zeros = sum(count for (label, _), count in pairs.items() if label == 0)
    return 4 * len(names) * zeros >= pairs.total()


def _judge(label: int | None, name: str | None, policy: Policy) -> Defect | None:
    labels = policy.label_map
    if label is None:
        if labels is None or name is None or name.strip() in labels.ids:
            return None
        nearest = nearest_name(name, labels.ids)
        advice = f"; the nearest is {quoted(nearest)} ({rename_option(name, nearest)})" if nearest else ""
        return Defect("label-unknown", f"the label map has no class {quoted(name)}{advice}")
    what = f"label {label}" + (f" ({quoted(name)})" if name else "")
    if label == 0 and policy.first_label == 1:
        return Defect("label-zero", f"{what} is the background's id; classes count from 1")
    if label < 0:
        return Defect("label-unknown", f"{what} is negative")
    if policy.num_classes is not None and label >= policy.first_label + policy.num_classes:
        last = policy.first_label + policy.num_classes - 1
        return Defect("label-unknown", f"{what} is beyond --num-classes, which allows {policy.first_label} to {last}")
    if labels is None:
        return None
    expected = labels.ids.get(name.strip()) if name else None
    if expected is not None and expected != label:
        return Defect("label-conflict", f"{what}: the label map gives that name id {expected}")
    if label not in labels.names:
        return Defect("label-unknown", f"{what} is not in the label map")
    if name and expected is None:
        return Defect("label-conflict", f"{what}: the label map calls that id {quoted(labels.names[label])}")
    return None
