"""A spec: what the features of every Example should be, in a JSON file that people edit and keep."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import msgspec

from recordkit import storage
from recordkit.core.errors import RecordkitError, StorageError, UsageError
from recordkit.core.text import nearest_name, quoted
from recordkit.options.option import Option

if TYPE_CHECKING:
    from recordkit.typed.description import Description

VERSION = 1
KINDS = ("bytes", "float", "int64")

_Encoding = Literal["plain", "raw", "zlib", "tensor", "image", "wav", "text"]
ENCODINGS = get_args(_Encoding)
_Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
_EXAMPLE = '{"version": 1, "features": {"label": {"kind": "int64"}}}'


class Expected(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is stated of one feature."""

    kind: Literal["bytes", "float", "int64"]
    sequence: bool = False
    """Whether it is a feature list of a SequenceExample. The kind, length and range are then those of each step."""
    required: bool | None = None
    """False states that it is optional, so that a record without it is not even odd."""
    length: _Count | None = None
    """The number of values, in a record that has the feature."""
    min: int | float | None = None
    max: int | float | None = None
    bytes: _Count | None = None
    """The size of each value, for raw pixels and other arrays that are stored as bytes."""
    image: bool = False
    """Whether each value is an encoded image."""
    dtype: str | None = None
    shape: tuple[_Count | None, ...] | None = None
    """That of each encoded value, or of the plain values of each step. None stands for a dimension that varies."""
    encoding: _Encoding | None = None
    group: str | None = None
    """The name of a sequence. All features that have it must have the same number of steps."""

    @property
    def is_typed(self) -> bool:
        return bool(self.dtype or self.encoding or self.group) or self.shape is not None

    @property
    def has_range(self) -> bool:
        return self.min is not None or self.max is not None


class Spec(msgspec.Struct, frozen=True, eq=False):
    features: dict[str, Expected]
    source: str = "the spec"
    """What messages call it."""
    path: str | None = None
    description: Description | None = None
    """Its typed features, if it has any."""

    def __str__(self) -> str:
        return self.path or self.source

    def to_json(self) -> bytes:
        """One line for each feature, so that the file is easy to edit and to compare."""
        lines = [
            f"    {json.dumps(key, ensure_ascii=False)}: {json.dumps(msgspec.to_builtins(expected))}"
            for key, expected in sorted(self.features.items())
        ]
        return (f'{{\n  "version": {VERSION},\n  "features": {{\n' + ",\n".join(lines) + "\n  }\n}\n").encode()


def read(given: storage.PathLike | Mapping[str, Any] | Spec) -> Spec:
    """The spec in a file, or in a dict of the same form. Raises UsageError, with the key, for a malformed one."""
    if isinstance(given, Spec):
        return given
    if not isinstance(given, Mapping | str | os.PathLike):
        raise UsageError(f"a spec is the path of a JSON file, or a dict such as {_EXAMPLE}, not {quoted(given)}")
    name = "the spec" if isinstance(given, Mapping) else storage.as_path(given)
    try:
        if isinstance(given, Mapping):
            return _from_document(given)
        document = json.loads(storage.read_text(name), object_pairs_hook=_without_repeats)
        return msgspec.structs.replace(_from_document(document), path=name)
    except StorageError:
        raise
    except json.JSONDecodeError as error:
        raise UsageError(f"{name}: line {error.lineno}, column {error.colno}: this is not JSON ({error.msg})") from None
    except RecursionError:
        raise UsageError(f"{name}: it is nested too deeply to be a spec") from None
    except (ValueError, RecordkitError) as error:
        raise UsageError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None


SPEC: Option[Spec | None] = Option(
    "spec",
    str,
    None,
    "Check the records against this spec; `info --save-spec` writes one.",
    "FILE",
    parse=read,
    topic="training setup",
)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise ValueError(f"{quoted(key)} is given twice; keep one")
        entries[key] = value
    return entries


def _from_document(document: Any) -> Spec:
    if not isinstance(document, Mapping) or not isinstance(document.get("features"), Mapping):
        raise ValueError(f'it has no object "features". A spec looks like {_EXAMPLE}; `info --save-spec` writes one')
    version = document.get("version", VERSION)
    if version != VERSION:
        advice = "upgrade recordkit to read it" if isinstance(version, int) and version > VERSION else "write 1"
        raise ValueError(f'its "version" is {quoted(version)}; {advice}')
    _require_known(document, ("version", "features"))
    features, typed = {}, {}
    for key, entry in document["features"].items():
        try:
            features[str(key)] = expected = _from_entry(entry)
            if expected.is_typed:
                from recordkit.specs.typed import typed_feature  # Most specs are about flat lists alone.

                typed[str(key)] = typed_feature(str(key), expected)
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"feature {quoted(key, 200)}: {str(error).replace('`$.', '`')}") from None
    if not typed:
        return Spec(features)
    from recordkit.typed.description import Description

    return Spec(features, description=Description(typed, "the spec"))


def _from_entry(entry: Any) -> Expected:
    if not isinstance(entry, Mapping):
        raise ValueError(f'{quoted(entry)} should be an object such as {{"kind": "int64"}}')
    _require_known(entry, Expected.__struct_fields__)
    if "kind" not in entry and (entry.get("encoding") or entry.get("dtype")):
        dtype = str(entry.get("dtype")) if entry.get("encoding") in (None, "plain") else "string"
        entry = {"kind": "bytes" if dtype == "string" else "float" if "float" in dtype else "int64", **entry}
    if entry.get("kind") not in KINDS:
        stated = f"the kind {quoted(entry['kind'])} is unknown" if "kind" in entry else 'it has no "kind"'
        raise ValueError(f"{stated}; the kinds are {', '.join(KINDS)}")
    if entry.get("encoding") not in (None, *ENCODINGS):
        raise ValueError(
            f"the encoding {quoted(entry['encoding'])} is unknown; the encodings are {', '.join(ENCODINGS)}"
        )
    expected = msgspec.convert(dict(entry), Expected)
    if expected.kind == "bytes" and expected.has_range and expected.encoding in (None, "plain", "text"):
        raise ValueError('"min" and "max" are for numbers, and its kind is bytes')
    if expected.kind != "bytes" and (expected.image or expected.bytes is not None):
        raise ValueError(f'"bytes" and "image" are for the kind bytes, and its kind is {expected.kind}')
    for bound in (expected.min, expected.max):
        if bound is not None and not abs(bound) < 1e300:
            raise ValueError(f'"min" and "max" must be finite, not {quoted(bound)}; leave out a bound that is open')
    if (-math.inf if expected.min is None else expected.min) > (math.inf if expected.max is None else expected.max):
        raise ValueError(f'its "min", {expected.min}, is above its "max", {expected.max}')
    return expected


def _require_known(entry: Mapping[str, Any], known: tuple[str, ...]) -> None:
    """A misspelt field would otherwise turn a check off without a word."""
    for name in entry:
        if name not in known:
            nearest = nearest_name(str(name), known)
            advice = f'did you mean "{nearest}"?' if nearest else f"the fields are {', '.join(known)}"
            raise ValueError(f"there is no field {quoted(name)}; {advice}")
