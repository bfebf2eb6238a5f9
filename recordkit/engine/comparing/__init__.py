"""Comparing two inputs: their records are matched in columns, and only pairs that may differ are looked at."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from recordkit.containers.columns import AS_FLOAT32
from recordkit.core.changes import Change, Changes
from recordkit.core.report import ReportFields
from recordkit.core.sample import Location
from recordkit.core.text import plural, some_of, valid_unicode
from recordkit.engine.comparing.facts import PICTURES, VECTOR, unpack
from recordkit.engine.comparing.matching import NO_PARTNER, match
from recordkit.engine.comparing.records import Labelled, Scope, compare_all
from recordkit.engine.comparing.sides import Side, align_classes, align_splits, names_by_position
from recordkit.engine.index import Flags, Numbers
from recordkit.parallel import Runner
from recordkit.rules import catalog
from recordkit.schemas.id_names import first_difference
from recordkit.sources.parts import batches

_PAIRS_AT_ONCE = 1 << 14
_PAIRS_PER_TASK = 256
_MASS = 10
"""From this many objects or classes on, relabelling all of a class is said once even if both names were known."""


def compare(a: Side, b: Side, runner: Runner, report: ReportFields) -> None:
    """Give the report its summary, its changes, the damage as findings, and what could not be compared."""
    has_splits, titles = align_splits(a, b), align_classes(a, b)
    partners = match(a, b)
    comparison = _Comparison(a, b, titles)
    for start in range(0, len(partners), _PAIRS_AT_ONCE):
        rows = start + np.flatnonzero(partners[start : start + _PAIRS_AT_ONCE] != NO_PARTNER)
        rows = rows[~(a.is_damaged[rows] | b.is_damaged[partners[rows]])]
        comparison.add(rows, partners[rows], runner)
    changes = comparison.finish(partners)
    for change in _other_names_of_ids(a, b):
        changes.append(change)

    is_lone_in_a, is_lone_in_b = partners == NO_PARTNER, np.ones(len(b.index), bool)
    is_lone_in_b[partners[~is_lone_in_a]] = False
    for kind, side, is_lone, is_unsure in (
        ("added", b, is_lone_in_b, a.may_hide_records(is_lone_in_a)),
        ("removed", a, is_lone_in_a, b.may_hide_records(is_lone_in_b)),
    ):
        for row in map(int, np.flatnonzero(is_lone & ~side.is_damaged)):
            change = Change("unmatched", f"only in {side.title}") if is_unsure else Change(kind, side.split_of(row))
            change.a, change.b = (side.place(row), None) if side is a else (None, side.place(row))
            changes.append(change)
    for side in (a, b):
        damage = [*side.lost_files, *(found for _, found in side.facts.damage)]
        report.findings.extend(catalog.finding(place, defect) for place, defect in damage)

    summary = {kind: changes.topics.get(kind, Counter()).total() for kind in ("added", "removed")}
    summary |= {"changed": comparison.changed, "same": comparison.compared - comparison.changed}
    report.details |= {"summary": summary, "changes": changes}
    report.records, report.ok = int(b.index.is_readable.sum()), not (changes or report.findings)
    report.not_checked += _one_sided(a, b, comparison.scope)
    if rounded := _rounded(a, b, comparison.scope):
        report.not_checked.append(f"the full precision of {some_of(rounded, shown=12)}, compared only as float32.")
    if comparison.without_pictures:
        report.not_checked.append(f"the pictures that both lack, of {plural(comparison.without_pictures, 'record')}.")
    if not has_splits and set(a.split_names) != set(b.split_names):
        report.not_checked.append("the splits, since the names on one side do not tell any.")
    report.notes += _notes_on_ids(a, b)


class _Comparison:
    """The changes within pairs of records. Relabelling waits until it is known which classes were renamed."""

    def __init__(self, a: Side, b: Side, titles: list[str]) -> None:
        self.a, self.b, self.titles = a, b, titles
        self.compared = self.changed = self.without_pictures = 0
        keys, shared = a.facts.keys | b.facts.keys, a.facts.held.keys() & b.facts.held.keys()
        # Between plain Examples, a key that only one side has is a change, and no limit of a format.
        self._are_plain = not any(part.origin.task for side in (a, b) for part in side.index.parts)
        self.scope = Scope(shared | keys.keys() if self._are_plain else shared, keys)
        self._pending = Changes()
        self._moves: Counter[tuple[str, str]] = Counter()
        self._relabelled: list[Numbers] = []
        """The rows of A that have one class for the image, and another in B. There may be millions."""

    def add(self, old: Numbers, new: Numbers, runner: Runner) -> None:
        a, b = self.a, self.b
        is_changed = a.split[old] != b.split[new]
        for i, j in zip(old[is_changed].tolist(), new[is_changed].tolist(), strict=True):
            self._note(Change("split", None, a.split_of(i), b.split_of(j)), i, j)
        if PICTURES in self.scope.shared:
            is_new = a.facts["content"][old] != b.facts["content"][new]
            for i, j in zip(old[is_new].tolist(), new[is_new].tolist(), strict=True):
                self._note(self._picture(i, j), i, j)
            is_changed |= is_new
        if not self._are_plain and (PICTURES in a.facts.held) == (PICTURES in b.facts.held):
            self.without_pictures += int(((a.facts["content"][old] | b.facts["content"][new]) == 0).sum())

        has_same_facts, has_same_classes = a.facts["digest"][old] == b.facts["digest"][new], self._are_alike(old, new)
        is_single = has_same_facts & a.has_classes[old] & b.has_classes[new]
        is_single &= (a.edges[old + 1] - a.edges[old] == 1) & (b.edges[new + 1] - b.edges[new] == 1)
        is_relabelled = is_single & ~has_same_classes
        self._relabelled.append(old[is_relabelled])
        self._moves.update(self._classes_of(old[is_relabelled], new[is_relabelled]))
        is_changed |= is_relabelled

        unsure = np.flatnonzero(~is_single & ~(has_same_facts & has_same_classes)).tolist()
        pairs = [(self._labelled(a, int(old[n])), self._labelled(b, int(new[n]))) for n in unsure]
        tasks = [(self.scope, batch) for batch in batches(pairs, _PAIRS_PER_TASK)]
        results = [changes for batch in runner.map(compare_all, tasks) for changes in batch]
        for n, changes in zip(unsure, results, strict=True):
            is_changed[n] |= bool(changes)
            for change in changes:
                self._note(change, int(old[n]), int(new[n]))
        self.compared += len(old)
        self.changed += int(is_changed.sum())

    def finish(self, partners: Numbers) -> Changes:
        changes, renames = Changes(), self._renames(partners)
        noun = "object" if "object-relabelled" in self._pending.topics else "record"
        for (before, after), count in renames.items():
            changes.append(Change("class-renamed", noun, before, after, count=count))
        for rows in self._relabelled:
            for row, move in zip(rows, self._classes_of(rows, partners[rows]), strict=True):
                if move not in renames:
                    self._note(Change("relabelled", None, *move), int(row), int(partners[row]))
        for change in self._pending.all():
            if not (change.kind.endswith("relabelled") and (change.before, change.after) in renames):
                changes.append(change)
        return changes

    def _note(self, change: Change, old: int, new: int) -> None:
        change.a, change.b = self.a.place(old), self.b.place(new)
        self._pending.append(change)
        if change.kind.endswith("relabelled"):
            self._moves[change.before, change.after] += 1

    def _picture(self, old: int, new: int) -> Change:
        sides = ((self.a, old), (self.b, new))
        if missing := [side.title for side, row in sides if not side.facts["content"][row]]:
            return Change("picture", f"missing in {missing[0]}")
        before, after = (unpack(side.facts.packed(row))[1].frame for side, row in sides)
        if before and after and before != after:
            return Change("picture", "another size", "{}x{}".format(*before), "{}x{}".format(*after))
        return Change("picture", "other bytes")

    def _are_alike(self, old: Numbers, new: Numbers) -> Flags:
        """Whether each pair has the same classes in the same order."""
        a, b = self.a, self.b
        counts = a.edges[old + 1] - a.edges[old]
        are_alike: Flags = counts == b.edges[new + 1] - b.edges[new]
        counts *= are_alike
        pairs = np.arange(len(old)).repeat(counts)
        within = np.arange(len(pairs)) - (counts.cumsum() - counts)[pairs]
        before, after = a.object_classes[a.edges[old][pairs] + within], b.object_classes[b.edges[new][pairs] + within]
        are_alike[pairs[before != after]] = False
        return are_alike

    def _classes_of(self, old: Numbers, new: Numbers) -> list[tuple[str, str]]:
        """The class before and after, of pairs that have just one."""
        before, after = self.a.object_classes[self.a.edges[old]], self.b.object_classes[self.b.edges[new]]
        return [(self.titles[i], self.titles[j]) for i, j in zip(before.tolist(), after.tolist(), strict=True)]

    def _labelled(self, side: Side, row: int) -> Labelled:
        classes = [self.titles[number] for number in side.object_classes[side.edges[row] : side.edges[row + 1]]]
        return Labelled(side.facts.packed(row), classes, bool(side.has_classes[row]), side.mask_table(row))

    def _renames(self, partners: Numbers) -> dict[tuple[str, str], int]:
        """The moves from one class to another that take most of it to a new name, or all of it on a large scale."""
        if not self._moves:
            return {}
        kept = self.a.object_classes[(partners != NO_PARTNER)[self.a.index.object_rows]]
        totals = dict(zip(self.titles, np.bincount(kept, minlength=len(self.titles)).tolist(), strict=True))
        in_a, in_b = (
            {*side.listed_names(), *(self.titles[number] for number in np.unique(side.object_classes))}
            for side in (self.a, self.b)
        )
        shares = {move: count / (totals.get(move[0]) or np.inf) for move, count in self._moves.most_common()}
        are_many = sum(share >= 0.9 and self._moves[move] > 1 for move, share in shares.items()) >= _MASS
        return {
            move: self._moves[move]
            for move, share in shares.items()
            if (share > 0.5 and move[0] not in in_b and move[1] not in in_a)
            or (share >= 0.9 and (are_many or self._moves[move] >= _MASS))
        }


def _other_names_of_ids(a: Side, b: Side) -> Iterator[Change]:
    """Equal ids in a feature are no equal values where they stand for other classes."""
    before, after = map(_names_of_ids, (a, b))
    for key in sorted(before.keys() & after.keys()):
        for new, b_file in after[key].items():
            labels = {old: first_difference(old, new) for old in before[key]}
            old, label = next(iter(labels.items()))
            if label is not None and None not in labels.values():
                what = f"the name of id {label} in `{valid_unicode(key)}`"
                yield Change("feature", what, old[label], new[label], a=Location(before[key][old]), b=Location(b_file))


def _names_of_ids(side: Side) -> dict[str, dict[tuple[str, ...], str]]:
    """For each key, its lists of names and a file that has each."""
    lists: dict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
    for path, own in side.inputs.names_of_ids():
        for key, names in own.items():
            lists[key].setdefault(names, path)
    return lists


def _one_sided(a: Side, b: Side, scope: Scope) -> Iterator[str]:
    for side in (a, b):
        lone = {what: count for what, count in side.facts.held.items() if count and what not in scope.shared}
        names = [f"{what} ({count:,})" for what, count in lone.items() if isinstance(what, str)]
        keys = sorted(scope.keys[what] for what in lone if isinstance(what, int))
        names += [key if key == VECTOR else f"`{valid_unicode(key)}`" for key in keys]
        if names:
            yield f"{some_of(names, shown=12)}, which only {side.title} has."


def _rounded(a: Side, b: Side, scope: Scope) -> list[str]:
    """The compared features that a Parquet file holds as float64."""
    tables = (file.columns.fields for side in (a, b) for file in side.inputs.files if file.columns)
    keys = {key for fields in tables for key, field in fields.items() if field.change == AS_FLOAT32}
    return sorted(f"`{key}`" for number, key in scope.keys.items() if key in keys and number in scope.shared)


def _notes_on_ids(a: Side, b: Side) -> Iterator[str]:
    positions = {name: position for position, name in names_by_position(b).items()}
    moved = [name for position, name in names_by_position(a).items() if positions.get(name, position) != position]
    if moved and not any(part.origin.has_made_up_ids for side in (a, b) for part in side.index.parts):
        yield f"Classes are compared by name, and these have other ids in B: {some_of(moved)}."
    if len(a.object_classes) and len(b.object_classes) and a.has_names != b.has_names:
        yield f"The classes of {'B' if a.has_names else 'A'} have no names, so they are compared by their ids."
