"""The marks of a running viewer. One counts as made only once the file on the disk has it."""

from __future__ import annotations

import hashlib
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec
from filelock import FileLock

from recordkit import storage
from recordkit.classes.own import classes_of_inputs
from recordkit.core.address import with_object
from recordkit.core.errors import UsageError
from recordkit.core.sample import Location, StoredFile
from recordkit.core.text import quoted, valid_unicode
from recordkit.engine.marks.file import Action, Mark, content_hash, read_marks, write_marks
from recordkit.engine.marks.finding import Marked, find_marked, fitted, listed_classes, records_in
from recordkit.schemas.batch import Origin, Record
from recordkit.sources.inputs import Inputs
from recordkit.viewer.records import by_part
from recordkit.viewer.table import Id, Table, boxes_by_row, class_title

MOST_AT_ONCE = 20_000
Key = tuple[Location, int | None]
"""The identity of a record, and perhaps one of its objects."""


class Change(msgspec.Struct, forbid_unknown_fields=True):
    """What the page asks for. Without `items`, it undoes the change with the number `undo`."""

    items: list[Id] = []
    action: Literal[Action, "unmark"] = "unmark"
    new_class: str = msgspec.field(default="", name="class")
    undo: int | None = None


class MarkBook:
    def __init__(self, path: str, inputs: Inputs) -> None:
        self.path, self._inputs, self.classes = path, inputs, classes_of_inputs(inputs)
        for own in set(self.classes.values()):
            own.learn(None, {})  # So that they know the names of their ids.
        self.marked: Mapping[Key, Marked] = {}
        """It is replaced and never changed, so that other threads may read it."""
        self._stored: StoredFile | None = None
        self._history: list[dict[Key, Marked | None]] = []
        self._lock = threading.RLock()
        if storage.is_folder(path):
            raise UsageError(f"--marks names a file, and {path} is a folder")
        self.refresh()

    def refresh(self) -> None:
        """Read the file if somebody else has written it. One that has vanished is written anew by the next mark."""
        with self._lock:
            stored = storage.stat(self.path) if storage.is_file(self.path) else None
            if stored and stored != self._stored:
                found = find_marked(self.path, read_marks(self.path), self._inputs)
                self.marked = {(one.place.identity, one.box): one for one in found}
            self._stored = stored

    def apply(self, change: Change, table: Table) -> int:
        """Returns the number by which it can be undone."""
        if len(change.items) > MOST_AT_ONCE:
            raise UsageError(f"at most {MOST_AT_ONCE:,} can be marked at once; `convert --classes` drops whole classes")
        if change.undo is None:
            new = dict(self._marks_for(change, table))
        elif 0 <= change.undo < len(self._history):
            new = self._history[change.undo]
        else:
            raise UsageError("there is no such change to undo")
        with self._lock, FileLock(self._lock_path()):  # Another viewer may share the file.
            self.refresh()
            marked = {key: one for key, one in {**self.marked, **new}.items() if one}
            write_marks(self.path, dict.fromkeys(one.mark for one in marked.values()))
            self._history.append({key: self.marked.get(key) for key in new})
            self.marked, self._stored = marked, storage.stat(self.path)
            return len(self._history) - 1

    def _marks_for(self, change: Change, table: Table) -> Iterator[tuple[Key, Marked | None]]:
        boxes = boxes_by_row(change.items)
        ids = {own.path: label for own, (label, _) in table.keys_of_class(change.new_class)}
        for part, rows in by_part(table, boxes):
            if part.origin.repeats_images:
                raise UsageError("verification pairs are a fixed test, which no command rewrites; they take no marks")
            if part.origin.file:
                storage.require_unchanged([part.origin.file.stored])
            own = self.classes[part.origin.path]
            if change.action == "change class" and own.path not in ids:
                if (listed := listed_classes(own).get(change.new_class)) is None:
                    raise UsageError(f"there is no class {quoted(change.new_class)} in {own.path}")
                ids[own.path] = listed.id
            for row, record in zip(rows, records_in(part), strict=True):
                for box in boxes[row]:
                    yield (record.place.identity, box), self._mark(change, record, box, part.origin, ids.get(own.path))

    def _mark(
        self, change: Change, record: Record, box: int | None, origin: Origin, label: int | None
    ) -> Marked | None:
        if change.action == "unmark":
            return None
        own, keys = self.classes[origin.path], record.sample.class_keys()
        if not (address := record.place.address) or (origin.file and record.place.record is None) or (box or 0) < 0:
            raise UsageError(f"{record.place} has no address to mark; `recordkit index --overwrite` gives it one")
        address = with_object(valid_unicode(address), box)
        mark = Mark(address, content_hash(record), "leave out")
        if change.action == "change class":
            mark = Mark(address, mark.hash, "change class", change.new_class, label)
        marked = fitted(mark, record, box, origin, own)
        is_as_it_was = marked.new_class and class_title(own, keys[box or 0]) == change.new_class
        return None if is_as_it_was else marked

    def _lock_path(self) -> str:
        """It lies apart, so that nothing but the marks is left in the user's folder."""
        name = hashlib.sha256(os.fsencode(storage.absolute(self.path) + os.path.expanduser("~"))).hexdigest()[:24]
        return os.path.join(tempfile.gettempdir(), f"recordkit-marks-{name}.lock")
