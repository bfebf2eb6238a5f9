"""From fingerprints to the families of records that show one picture, and what each copy repeats."""

from __future__ import annotations

import functools
import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recordkit.layout.packs import read_class_names
from recordkit.rules.dataset.fingerprints import Entry, Fingerprints, repeats
from recordkit.rules.dataset.thumbnails import Links


class Twins(NamedTuple):
    """A later copy of a picture, and the records that it repeats."""

    copy: Entry
    original: Entry
    across_splits: Entry | None
    """One in another split, if the copy is not in the split that had the picture first."""
    in_other_class: Entry | None
    picture: int = 0
    """A hash that all the copies share, whichever comes first."""


def families(prints: Fingerprints) -> Iterator[list[int]]:
    """The entries of each picture that occurs more than once, in ascending order."""
    links = Links()
    for one, other in prints.near_pairs:
        links.join(one, other)
    near = ((entry, entry) for entry in {entry for pair in prints.near_pairs for entry in pair})
    members: dict[int, list[int]] = defaultdict(list)
    for entry, same_bytes in heapq.merge(repeats(np.frombuffer(prints.images, np.uint64)), sorted(near)):
        if (first := links.first(same_bytes)) != entry:
            members[first].append(entry)
    return ([first, *later] for first, later in members.items())


def twins_of(prints: Fingerprints, keeps_largest: bool = False) -> Iterator[Twins]:
    """The original of a picture is its first copy, or with `keeps_largest` the first of those with most pixels."""
    names = functools.cache(lambda group: read_class_names(group.path) if group.is_pack else {})
    for family in families(prints):
        entries = [
            entry if entry.name or entry.label is None else entry._replace(name=names(entry.group).get(entry.label))
            for entry in map(prints.entry, family)
        ]
        if keeps_largest:
            entries.sort(key=lambda entry: -entry.pixels)
        yield from _twins_in(entries, prints.images)


def _twins_in(family: list[Entry], hashes: Sequence[int]) -> Iterator[Twins]:
    picture = min(hashes[entry.number] for entry in family)
    members = [entry for entry in family if not entry.group.is_benchmark]

    def against(copy: Entry, other: Entry) -> Entry:
        return other._replace(is_exact=hashes[copy.number] == hashes[other.number])

    # One set of photos is often kept in two forms, say as VOC and as shards. That makes no copies, but it may leak.
    first_of_form: dict[str, Entry] = {}
    first_of_bytes: dict[tuple[str, int], Entry] = {}
    first_of_dataset: dict[tuple[str, str], Entry] = {}
    first_in_a_split = next((member for member in members if member.group.split), None)
    for member in members:
        form = member.group.source
        first = first_of_form.setdefault(form, member)
        exact = first_of_bytes.setdefault((form, hashes[member.number]), member)
        classed = member if member.label is None else first_of_dataset.setdefault((form, member.group.dataset), member)
        leak = None
        if first_in_a_split and member.group.split not in (None, first_in_a_split.group.split):
            leak = against(member, first_in_a_split)
        if member is not first or leak:
            conflict = against(member, classed) if _differ_in_class(member, classed) else None
            yield Twins(member, against(member, first if exact is member else exact), leak, conflict, picture)
    # Data whose name tells no split, given together with a benchmark, is what the model is trained on.
    trained = next((member for member in members if member.group.split != "test"), None)
    benchmarks: dict[str, Entry] = {}
    for trial in family:
        if trained and trial.group.is_benchmark and benchmarks.setdefault(trial.group.path, trial) is trial:
            yield Twins(trial, against(trial, trained), against(trial, trained), None, picture)


def _differ_in_class(one: Entry, other: Entry) -> bool:
    """Between files, names decide where there are any: that ids differ there is a finding of its own."""
    if one.name and other.name and one.group != other.group:
        return one.name != other.name
    if one.group.is_pack and one.group.split != other.group.split:
        return False  # Faces are tested on other people, who are numbered from 0 again. The leak has its finding.
    return one.label != other.label
