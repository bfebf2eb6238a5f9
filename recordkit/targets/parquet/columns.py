"""The one set of columns that all files of an output have, since `datasets` loads no folder whose files differ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from recordkit.containers.columns import Columns, Field, listed_names
from recordkit.core.errors import UsageError
from recordkit.schemas.hub import hub_schema
from recordkit.schemas.id_names import agreed_names, names_of_ids
from recordkit.targets.parquet.rows import CATEGORY, LABEL, OUR_COLUMNS, join_field
from recordkit.targets.plan import Plan
from recordkit.targets.records.writer import Contents

_CLASS_COLUMNS = {"detection": CATEGORY, "classification": LABEL}
_MOST_UNUSED_IDS = 100_000


def columns_for(inputs: Plan, seen: Sequence[Contents], staying: Mapping[str, Columns]) -> Columns:
    """`staying` are those of the files that stay in the output, by their paths."""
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
    for key in [key for key in (*OUR_COLUMNS, LABEL) if key in found and inputs.task] + sorted(found):
        field = found[key]  # If it has only empty lists, it is both text and images.
        listed = names.get(key, ()) if field.kind == "int64" else ()
        fields[key] = replace(field, is_image=field.is_image and not field.is_text, names=listed)
        if key in media and field.kind == "bytes":
            fields[key] = replace(field, is_image=False, is_text=False, medium=media[key])
    points = {label: own for columns in earlier for label, own in columns.keypoints.items()}
    masks = classes if inputs.task == "segmentation" else {}
    return Columns(fields, masks, points | inputs.classes.keypoints, is_ours=True)
