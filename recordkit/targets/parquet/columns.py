"""The one set of columns that all files of an output have, since `datasets` loads no folder whose files differ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from recordkit.containers.columns import OBJECTS, Columns, Field, listed_names
from recordkit.core.errors import UsageError
from recordkit.core.text import some_of
from recordkit.schemas.hub import hub_schema
from recordkit.schemas.id_names import agreed_names, names_of_ids
from recordkit.targets.parquet.rows import CATEGORY, LABEL, OUR_COLUMNS, join_field
from recordkit.targets.plan import Plan
from recordkit.targets.records.writer import Contents

_CLASS_COLUMNS = {"detection": CATEGORY, "classification": LABEL}
_MOST_UNUSED_IDS = 100_000


def columns_for(inputs: Plan, seen: Sequence[Contents], staying: Mapping[str, Columns]) -> Columns:
    """`staying` are those of the files that stay in the output, by their paths."""
    from recordkit.containers.parquet.writing import layout_for

    earlier = staying.values()
    found: dict[str, Field] = {}
    for own in [*(piece.columns for piece in seen), *(columns.fields for columns in earlier)]:
        for key, field in own.items():
            join_field(found, key, field)
    if not found:
        raise UsageError(f"the records of {inputs.read_paths[0]} have no features, so they have no columns")
    earlier_names = [(path, names_of_ids(columns, hub_schema(columns))) for path, columns in staying.items()]
    names, classes, fields = agreed_names([*inputs.names_of_ids(), *earlier_names]), inputs.classes.stored.names, {}
    described = [*(file.columns for file in inputs.files if file.columns), *earlier]
    media = {key: field.medium for columns in described for key, field in columns.fields.items() if field.medium}
    if classes and inputs.task in _CLASS_COLUMNS:
        highest = max([*classes, *(label for piece in seen for label in piece.labels)])
        if highest - len(classes) > _MOST_UNUSED_IDS:
            raise UsageError(f"class ids reach {highest:,}, and a ClassLabel names every id; add --renumber")
        names[_CLASS_COLUMNS[inputs.task]] = listed_names(classes, highest)
    ours = [key for key in (*OUR_COLUMNS, LABEL) if key in found and inputs.task]
    are_all_described = all(file.columns for file in inputs.readable_files)
    for key in dict.fromkeys(ours + sorted(found)):
        field = found[key]  # If it has only empty lists, it is both text and images.
        if are_all_described and key not in ours:
            field = _as_stated(field, [own.fields[key] for own in described if key in own.fields])
        struct = OBJECTS[:-1] if inputs.task == "detection" and key.startswith(OBJECTS) else field.struct
        field = replace(field, struct="" if struct in found else struct)
        listed = names.get(key, ()) if field.kind == "int64" else ()
        fields[key] = replace(field, is_image=field.is_image and not field.is_text, names=listed)
        if key in media and field.kind == "bytes":
            fields[key] = replace(field, is_image=False, is_text=False, medium=media[key])
    points = {label: own for columns in earlier for label, own in columns.keypoints.items()}
    masks = classes if inputs.task == "segmentation" else {}
    columns = Columns(fields, masks, points | inputs.classes.keypoints, is_ours=True)
    return replace(columns, layout=layout_for(columns))


def _as_stated(field: Field, stated: Sequence[Field]) -> Field:
    """With what the Parquet files agree in, and Examples do not tell."""
    forms = {(own.kind, own.depth, "" if own.names else own.dtype, own.struct) for own in stated if own.kind}
    if len(forms) != 1:
        return field
    kind, depth, dtype, struct = forms.pop()
    return replace(field, depth=max(depth, field.depth), dtype=dtype * (kind == field.kind), struct=struct)


def describe_changes(inputs: Plan, columns: Columns) -> Iterator[str]:
    before = dict.fromkeys(entry for file in inputs.files if file.columns for entry in file.columns.layout)
    if gone := [f"`{entry}`" for entry in before if entry not in columns.layout]:
        new = [f"`{entry}`" for entry in columns.layout if entry not in before]
        yield (
            f"Columns change their name or type. Only the input has {some_of(gone, shown=40)}."
            + f" Only the output has {some_of(new, shown=40)}." * bool(new)
        )
