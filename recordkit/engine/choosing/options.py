"""The options that choose what is converted, and that split it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from recordkit import storage
from recordkit.options.option import Option
from recordkit.options.shared import READ_AS
from recordkit.targets.options import RENAME


def _class_names(given: str | int | Iterable[str | int]) -> tuple[str, ...]:
    """Commas are split later, when it is known whether a class has one in its name."""
    return tuple(map(str, [given] if isinstance(given, str | int) else given))


TASK = replace(READ_AS, help="Turn the labels into those of this task; by default the task is kept.", topic="output")
CLASSES: Option[Any] = Option(
    "classes", str, (), "Keep only these classes.", "A,B", is_repeated=True, parse=_class_names, topic="choosing"
)
EXCLUDE_CLASSES: Option[Any] = Option(
    "exclude_classes",
    str,
    (),
    "Leave these classes out.",
    "A,B",
    is_repeated=True,
    parse=_class_names,
    topic="choosing",
)
EXCLUDE: Option[Any] = Option(
    "exclude",
    str,
    None,
    "Leave out the addresses, image names, ids or .rec keys in this file, or the records that failed the audit of "
    "this JSON report: those with errors, and after --fail-on warning those with warnings too. May be repeated.",
    "FILE",
    is_repeated=True,
    parse=lambda given: storage.as_list(given) if given else None,
    topic="choosing",
)
MARKS: Option[str | None] = Option(
    "marks",
    str,
    None,
    "Apply the marks that `recordkit view` saved in this file.",
    "FILE",
    parse=storage.as_path,
    topic="choosing",
)
MIN_PER_CLASS: Option[int | None] = Option(
    "min_per_class",
    int,
    None,
    "Leave out the classes that are in fewer than N images.",
    "N",
    minimum=1,
    topic="choosing",
)
MAX_CLASSES: Option[int | None] = Option(
    "max_classes", int, None, "Keep only the N classes that are in the most images.", "N", minimum=1, topic="choosing"
)
LIMIT: Option[int | None] = Option(
    "limit",
    int,
    None,
    "Keep this many examples of each split: a random sample, or the first with --no-shuffle.",
    "N",
    minimum=1,
    topic="choosing",
)
RENUMBER = Option("renumber", bool, False, "Close the gaps in the class ids.", topic="choosing")
SAME_CLASSES = Option(
    "same_classes",
    bool,
    False,
    "When merging packs without class names, treat equal ids as one class.",
    topic="arranging",
)

CLASS_CHOICES = (CLASSES, EXCLUDE_CLASSES, MIN_PER_CLASS, MAX_CLASSES, RENUMBER, RENAME)
CHOOSING = (*CLASS_CHOICES, EXCLUDE, MARKS, LIMIT)
