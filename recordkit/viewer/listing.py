"""What the page asks for, answered from the columns: which records or boxes match, in what order, and how many."""

from __future__ import annotations

import functools
from typing import Any, Literal

import msgspec
import numpy as np

from recordkit.engine.index import Flags, Numbers
from recordkit.viewer.table import LARGEST, Id, Table
from recordkit.viewer.tags import ANY, NONE, Tags

_FILTERS = ("split", "cls", "name", "rule", "mark", "box", "count", "image")
_CLASSES_LISTED = 100
_BLOCK = 1 << 14  # It stays in the processor's cache.


class Query(msgspec.Struct, frozen=True):
    """The state in the page's URL. An empty filter lets everything pass."""

    unit: Literal["records", "objects"] = "records"
    split: str = ""
    cls: str = msgspec.field(default="", name="class")
    name: str = ""
    rule: str = ""
    mark: str = ""
    box: str = ""
    """This and the next two are the title of a bar in the plot of that measure."""
    count: str = ""
    image: str = ""
    sort: Literal["", "random", "box", "-box", "count", "-count", "image", "-image"] = ""
    seed: int = 0

    def without(self, name: str) -> Query:
        return msgspec.structs.replace(self, **{name: ""})


class Listings:
    """For one state of the index, the findings and the marks. Each such state has a `version` of its own."""

    def __init__(self, table: Table, findings: Tags, marks: Tags, version: int) -> None:
        self.table, self.findings, self.marks, self.version = table, findings, marks, version
        self._orders: dict[Query, Numbers] = {}

    def items(self, query: Query, start: int, count: int) -> tuple[int, list[Id], bool]:
        """How many match; the row and the object of some; and whether they are pairs."""
        order, table = self.order(query), self.table
        some = order[start : start + count]
        if query.unit == "records":
            return len(order), [(row, None) for row in some.tolist()], table.partners(order) is not None
        rows = table.box_rows[some]
        return len(order), list(zip(rows.tolist(), (some - table.first_box(rows)).tolist(), strict=True)), False

    def position(self, query: Query, row: int, box: int | None) -> int | None:
        order = self.order(query)
        if query.unit == "records":
            found = np.flatnonzero(order == row)
        else:
            is_in_row = self.table.box_rows[order] == row
            found = np.flatnonzero(is_in_row & (box is None or order == self.table.first_box(np.array([row])) + box))
        return int(found[0]) if len(found) else None

    def order(self, query: Query) -> Numbers:
        """The numbers of the records or boxes that match. Those of the last two queries are kept."""
        if (order := self._orders.get(query)) is None:
            order = self._sorted(query)
            if query.unit == "records" and (partners := self.table.partners(order)) is not None:
                firsts = np.minimum(order, partners)
                firsts = firsts[np.sort(np.unique(firsts, return_index=True)[1])]
                order = np.stack([firsts, firsts + 1], axis=1).ravel()
            self._orders = dict([*self._orders.items()][-1:]) | {query: order}
        return order

    def counts(self, query: Query, class_text: str) -> dict[str, Any]:
        """For each filter, how many each of its values would give, with the other filters as they are."""
        table, of_boxes = self.table, query.unit == "objects"
        matching = functools.cache(lambda query, of_boxes=of_boxes: self._matching(query, of_boxes))
        splits = table.split_of_row[table.box_rows] if of_boxes else table.split_of_row
        by_split = _tally(splits, len(table.splits), None, 1, matching(query.without("split")))[:, 0]
        plots = []
        for name, measure in table.measures.items():
            is_of_boxes = of_boxes or name == "box"
            bins = measure.bins[table.box_rows] if of_boxes and name != "box" else measure.bins
            own_splits = table.split_of_row[table.box_rows] if is_of_boxes else splits
            flags = matching(query.without(name), is_of_boxes)
            tally = _tally(bins, len(measure.bin_titles), own_splits, len(table.splits), flags)
            plots.append({"name": name, "title": measure.title, "bins": measure.bin_titles, "counts": tally.tolist()})
        counts = {"splits": list(zip(table.splits, by_split.tolist(), strict=True)), "plots": plots}
        for name, tags in (("rule", self.findings), ("mark", self.marks)):
            flags, values = matching(query.without(name)), [ANY, *sorted(tags.names), NONE] if len(tags.rows) else []
            found = ((value, int(np.count_nonzero(_both(tags.flags(value, of_boxes), flags)))) for value in values)
            counts[name] = [(value, count) for value, count in found if count or value == getattr(query, name)]
        of_any_class = matching(query.without("cls"), of_boxes or bool(query.box))
        return counts | self._class_counts(query, of_any_class, class_text)

    def _class_counts(self, query: Query, flags: Flags | None, text: str) -> dict[str, Any]:
        table, total = self.table, len(self.table.titles) + 1
        if query.unit == "objects" or query.box:
            rows, classes = table.box_rows, table.box_classes
        else:
            rows, classes = table.index.object_rows, table.object_classes
            flags = None if flags is None else flags[rows]
        if flags is not None:
            rows, classes = rows[flags], classes[flags]
        if query.unit == "records" and len(table.box_rows):  # A record counts once for a class.
            pairs = np.sort(rows.astype(np.int64) * total + classes)
            rows, classes = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], total)
        tally = _tally(classes, total, table.split_of_row[rows] if len(table.splits) > 1 else None, len(table.splits))
        sums, chosen = tally[:-1].sum(axis=1), table.classes.get(query.cls)
        if folded := text.casefold():
            sums *= np.array([folded in title.casefold() for title in table.titles], bool)
            if text in table.classes:  # Identity 7 comes before identity 1757.
                sums[table.classes[text]] = sums.max() + 1
        present = np.flatnonzero(sums)
        listed = present[np.argsort(-sums[present], kind="stable")[:_CLASSES_LISTED]].tolist()
        listed[:0] = [chosen] if chosen is not None and chosen not in listed else []
        return {"classes": [(table.titles[n], tally[n].tolist()) for n in listed], "class_total": len(present)}

    def _matching(self, query: Query, of_boxes: bool) -> Flags | None:
        """None if all do. A record matches the filters of boxes if one box matches them all."""
        table, records, boxes = self.table, None, None
        for name in _FILTERS:
            if not (value := getattr(query, name)):
                continue
            if name in ("rule", "mark"):
                flags, is_of_boxes = (self.findings if name == "rule" else self.marks).flags(value, of_boxes), of_boxes
            else:
                is_of_boxes = name == "box" or (name == "cls" and (of_boxes or bool(query.box)))
                flags = self._passing(name, value, is_of_boxes)
            if not is_of_boxes and flags.all():
                continue
            records, boxes = (records, _both(flags, boxes)) if is_of_boxes else (_both(flags, records), boxes)
        if of_boxes:
            return boxes if records is None else _both(records[table.box_rows], boxes)
        if boxes is None:
            return records
        with_a_box = np.zeros(len(table), bool)
        with_a_box[table.box_rows[boxes]] = True
        return _both(with_a_box, records)

    def _passing(self, name: str, value: str, of_boxes: bool) -> Any:
        table = self.table
        if name == "split":
            return table.split_of_row == (table.splits.index(value) if value in table.splits else -1)
        if name == "name":
            return table.named(value)
        if name == "cls":
            number = table.classes.get(value, -1)
            return table.box_classes == number if of_boxes else table.index.rows_with(table.object_classes == number)
        if (measure := table.measures.get(name)) and value in measure.bin_titles:
            return measure.bins == measure.bin_titles.index(value)
        return np.zeros(len(table.box_rows) if of_boxes else len(table), bool)

    def _sorted(self, query: Query) -> Numbers:
        table, of_boxes, name = self.table, query.unit == "objects", query.sort.removeprefix("-")
        flags = self._matching(query, of_boxes)
        total = len(table.box_rows) if of_boxes else len(table)
        if name == "random":  # The order is that of all, so marking one does not shuffle those that have no mark.
            numbers = _shuffled(total, abs(query.seed))
            return numbers if flags is None else numbers[flags[numbers]]
        numbers = np.arange(total, dtype=np.int32) if flags is None else np.flatnonzero(flags).astype(np.int32)
        if name not in table.measures:
            return numbers
        keys = table.measures[name].values if name == query.sort else ~table.measures[name].values
        if name == "box" and not of_boxes:  # A record comes where the first of its matching boxes would.
            boxes = self._sorted(Query("objects", cls=query.cls, box=query.box, sort=query.sort))[::-1]
            of_records = np.full(total, LARGEST, np.uint16)
            of_records[table.box_rows[boxes]] = keys[boxes]
            keys = of_records
        elif name != "box" and of_boxes:
            keys = keys[table.box_rows]
        return numbers[np.argsort(keys if flags is None else keys[numbers], kind="stable")]


def _shuffled(total: int, seed: int) -> Numbers:
    """A real shuffle of millions waits on memory. Here each step permutes all the numbers that have so many bits."""
    bits, blocks = max(total - 1, 1).bit_length(), []
    steps, mask = np.random.default_rng(seed).integers(0, 1 << 32, (3, 2), np.uint32), np.uint32((1 << bits) - 1)
    for start in range(0, 1 << bits, _BLOCK):
        block = np.arange(start, min(start + _BLOCK, 1 << bits), dtype=np.uint32)
        for factor, term in steps:
            block = (block * (factor | np.uint32(1)) + term) & mask
            block ^= block >> np.uint32((bits + 1) // 2)
        blocks.append(block.compress(block < total))
    return np.concatenate(blocks).view(np.int32)


def _both(flags: Flags, others: Flags | None) -> Flags:
    return flags if others is None else flags & others


def _tally(
    values: Numbers, count: int, splits: Numbers | None, split_count: int, flags: Flags | None = None
) -> Numbers:
    """How often each value occurs in each split, among those that are flagged."""
    cells = values if splits is None or split_count < 2 else values * np.int64(split_count) + splits
    cells, tally = cells if flags is None else cells[flags], np.zeros(count * split_count, np.int64)
    for start in range(0, len(cells), 1 << 20):  # bincount makes a copy in 64 bits.
        tally += np.bincount(cells[start : start + (1 << 20)], minlength=len(tally))
    return tally.reshape(count, split_count)
