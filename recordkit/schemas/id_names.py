"""The names of the ids in each ClassLabel that is not an image's class, such as the label of a sound or a sentence.

The table of classes knows nothing of these. Their ids are copied and compared as the numbers that they are.
"""

from __future__ import annotations

from collections.abc import Iterable

from recordkit.containers.columns import Columns
from recordkit.core.errors import UsageError
from recordkit.core.text import quoted
from recordkit.schemas.schema import Schema

IdNames = dict[str, tuple[str, ...]]
"""By feature key."""


def names_of_ids(columns: Columns | None, schema: Schema | None) -> IdNames:
    """As a Parquet file or a TFDS folder states them."""
    names = {key: field.names for key, field in columns.fields.items()} if columns else {}
    if schema and schema.contents.description:
        names |= {one.values_key: one.class_names for one in schema.contents.description.features.values()}
    return {key: own for key, own in names.items() if own and not (schema and key == schema.key_of_classes)}


def first_difference(ours: tuple[str, ...], theirs: tuple[str, ...]) -> int | None:
    """The first id that two lists name differently. One list may go on where the other ends."""
    return next((label for label, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), None)


def agreed_names(files: Iterable[tuple[str, IdNames]]) -> IdNames:
    """The names for an output that holds all these files. Raises UsageError if an id would mean two classes there."""
    agreed: dict[str, tuple[str, tuple[str, ...]]] = {}
    for path, own in files:
        for key, names in own.items():
            other, known = agreed.setdefault(key, (path, names))
            if names != known and (label := first_difference(known, names)) is not None:
                raise UsageError(
                    f"the files give the ids in {quoted(key)} other names: {label} is {quoted(known[label])} in "
                    f"{other}, and {quoted(names[label])} in {path}. Convert them apart."
                )
            if len(names) > len(known):
                agreed[key] = path, names
    return {key: names for key, (_, names) in agreed.items()}
