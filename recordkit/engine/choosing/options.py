"""The options that choose what is converted, and that split it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from recordkit import storage
from recordkit.options.option import Option, count_option, list_option, path_option
from recordkit.options.shared import READ_AS
from recordkit.targets.options import RENAME

TASK = replace(READ_AS, help="Turn the labels into those of this task; by default the task is kept.", topic="output")
# Commas are split later, when it is known whether a class has one in its name.
CLASSES = list_option("classes", "Keep only these classes.", "A,B", tuple, topic="choosing")
EXCLUDE_CLASSES = list_option("exclude_classes", "Leave these classes out.", "A,B", tuple, topic="choosing")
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
MARKS = path_option("marks", "Apply the marks that `recordkit view` saved in this file.", topic="choosing")
MIN_PER_CLASS = count_option(
    "min_per_class", "Leave out the classes that are in fewer than N images.", topic="choosing"
)
MAX_CLASSES = count_option("max_classes", "Keep only the N classes that are in the most images.", topic="choosing")
LIMIT = count_option(
    "limit", "Keep this many examples of each split: a random sample, or the first with --no-shuffle.", topic="choosing"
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
