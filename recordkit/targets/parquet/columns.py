"""The one set of columns that all files of an output have, since `datasets` loads no folder whose files differ."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from recordkit.containers.columns import Columns, Field, listed_names
from recordkit.core.errors import UsageError
from recordkit.core.text import quoted
from recordkit.schemas.hub import hub_schema
from recordkit.targets.parquet.rows import CATEGORY, LABEL, OUR_COLUMNS, join_field
from recordkit.targets.plan import Plan
from recordkit.targets.records.writer import Contents

_CLASS_COLUMNS = {"detection": CATEGORY, "classification": LABEL}
_MOST_UNUSED_IDS = 100_000


def columns_for(inputs: Plan, seen: Sequence[Contents], earlier: Sequence[Columns]) -> Columns:
    """`earlier` are those of the files that stay in the output."""
    found: dict[str, Field] = {}
    for own in [*(piece.columns for piece in seen), *(columns.fields for columns in earlier)]:
        for key, field in own.items():
            join_field(found, key, field)
    if not found:
        raise UsageError(f"the records of {inputs.read_paths[0]} have no features, so they have no columns")
    names, classes, fields = _names_of_other_columns(inputs, earlier), inputs.classes.stored.names, {}
    if classes and inputs.task in _CLASS_COLUMNS:
        highest = max([*classes, *(label for piece in seen for label in piece.labels)])
        if highest - len(classes) > _MOST_UNUSED_IDS:
            raise UsageError(f"class ids reach {highest:,}, and a ClassLabel names every id; add --renumber")
        names[_CLASS_COLUMNS[inputs.task]] = listed_names(classes, highest)
    for key in [key for key in (*OUR_COLUMNS, LABEL) if key in found and inputs.task] + sorted(found):
        field = found[key]  # If it has only empty lists, it is both text and images.
        listed = names.get(key, ()) if field.kind == "int64" else ()
        fields[key] = replace(field, is_image=field.is_image and not field.is_text, names=listed)
    points = {label: own for columns in earlier for label, own in columns.keypoints.items()}
    masks = classes if inputs.task == "segmentation" else {}
    return Columns(fields, masks, points | inputs.classes.keypoints, is_ours=True)


def _names_of_other_columns(inputs: Plan, earlier: Sequence[Columns]) -> dict[str, tuple[str, ...]]:
    """A ClassLabel that is not the image's class is copied as it is, so the inputs must agree in it."""
    names: dict[str, tuple[str, ...]] = {}
    described = [(file.columns, inputs.schemas[file.path]) for file in inputs.files if file.columns]
    for columns, schema in [*described, *((stored, hub_schema(stored)) for stored in earlier)]:
        for key, field in columns.fields.items():
            is_other = field.names and not (schema and key == schema.class_key)
            if is_other and names.setdefault(key, field.names) != field.names:
                raise UsageError(f"the files give the ids in the column {quoted(key)} other names; keep them apart")
    return names
