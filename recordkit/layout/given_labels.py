"""A label map as a user gives it: the path of a file, or in Python also a list or a dict."""

from __future__ import annotations

import dataclasses
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

from recordkit import storage
from recordkit.core.errors import UsageError, errors_about
from recordkit.core.text import quoted
from recordkit.layout import class_list, labelmap
from recordkit.layout.labelmap import LabelMap


def given_label_map(given: storage.PathLike | Iterable[str] | Mapping[Any, Any]) -> str | LabelMap:
    """A path stays one. A list counts from 1, like a file of names. A dict goes from names to ids, or the other way."""
    if isinstance(given, str | os.PathLike):
        return storage.as_path(given)
    try:
        if isinstance(given, Mapping):
            pairs = [(key, value) if isinstance(value, str) else (value, key) for key, value in given.items()]
        else:
            names = list(given)
            pairs = list(enumerate(names, 0 if names and labelmap.is_background(names[0]) else 1))
        pairs = [(operator.index(label), name.strip()) for label, name in pairs]
    except (AttributeError, TypeError):
        raise UsageError(
            f"label_map must be a path, a list of names, or a dict of names and ids, not {quoted(given)}"
        ) from None
    by_id = dict(pairs)
    if not pairs or min(by_id) < 0 or not len(pairs) == len(by_id) == len(set(by_id.values())) or "" in by_id.values():
        raise UsageError("label_map needs at least one class, and a name and an id of its own, from 0 up, for each")
    labels = LabelMap({label: name for label, name in sorted(pairs) if label or not labelmap.is_background(name)})
    return labels if isinstance(given, Mapping) else dataclasses.replace(labels, listed=tuple(by_id.values()))


def read_given(given: str | LabelMap) -> LabelMap:
    """A `labels.txt` whose ids run from 0 without a gap says no more than a list of its names."""
    if not isinstance(given, str):
        return given
    if (numbered := class_list.read(given)) is None:
        return labelmap.read(given)
    if sorted(numbered.names) != list(range(len(numbered.names))):
        return numbered
    with errors_about(given):
        return labelmap.of_names([name for _, name in sorted(numbered.names.items())])
