"""Label maps: the Object Detection API's protobuf text, or one name a line."""

from __future__ import annotations

import ast
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from recordkit import storage
from recordkit.core.errors import errors_about
from recordkit.core.protos import message_classes
from recordkit.core.text import nearest_name, numbered_lines, quoted

FILE_NAME = "label_map.pbtxt"

_ITEM_FIELDS = ("id", "name", "display_name")
_PBTXT = re.compile(r"(?m)^\s*item\s*:?\s*[{<]")
_CVAT_LINE = re.compile(r"[^:]+:(\d+,\d+,\d+)?:[^:]*:[^:]*")
_REFERENCE = re.compile(r"(?m)^(  (?:ancestor|descendant)_ids: )(\d+)$")
_KEYPOINT = re.compile(r"""(?m)^  keypoints\b.*\blabel: ("(?:[^"\\]|\\.)*"|'[^'\\]*')""")
_ESCAPED = re.compile(r'["\\\x00-\x1f\x7f]')


@dataclass(frozen=True)
class LabelMap:
    """The names of the classes, by their ids."""

    names: dict[int, str] = field(default_factory=dict)
    display_names: dict[int, str] = field(default_factory=dict)
    extras: dict[int, str] = field(default_factory=dict)
    """Each item's other fields, such as `keypoints` and `ancestor_ids`, as lines of protobuf text."""
    spellings: dict[str, str] = field(default_factory=dict, compare=False)
    """How the file writes each name that has white space around it there."""
    listed: tuple[str, ...] = field(default=(), compare=False)
    """If it was given as a list without ids: the names in their order, a leading background included."""

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        """The id of each name and display name, since the Object Detection API matches class text with both."""
        return {name: label for names in (self.display_names, self.names) for label, name in names.items()}

    @functools.cached_property
    def keypoints(self) -> dict[int, tuple[str, ...]]:
        """The names of the keypoints of each class whose item lists any."""
        found = {label: tuple(map(ast.literal_eval, _KEYPOINT.findall(text))) for label, text in self.extras.items()}
        return {label: names for label, names in found.items() if names}

    @functools.cached_property
    def _nearest(self) -> dict[str, str | None]:
        return {}

    def nearest(self, name: str) -> str | None:
        """The class whose name is most like this one, if any is. The search is slow, so its answer is kept."""
        if name not in self._nearest:
            self._nearest[name] = nearest_name(name, self.ids)
        return self._nearest[name]

    def from_zero(self) -> LabelMap:
        """What it means for data whose classes count from 0. Only ids that a list leaves unsaid can move."""
        return LabelMap(dict(enumerate(self.listed))) if self.listed else self

    def joined(self, other: LabelMap) -> LabelMap:
        return LabelMap(self.names | other.names, self.display_names | other.display_names, self.extras | other.extras)

    def shifted(self, shift: int) -> LabelMap:
        def move(by_id: dict[int, str]) -> dict[int, str]:
            return {label + shift: text for label, text in by_id.items()}

        def move_reference(match: re.Match[str]) -> str:
            return f"{match[1]}{int(match[2]) + shift}"

        extras = {label: _REFERENCE.sub(move_reference, text) for label, text in self.extras.items()}
        return LabelMap(move(self.names), move(self.display_names), move(extras))

    def with_keypoints(self, points_by_id: Mapping[int, Sequence[str]]) -> LabelMap:
        """A class whose item lists its keypoints already keeps those."""
        extras = dict(self.extras)
        for label in self.names:
            if points_by_id.get(label) and not re.search(r"(?m)^  keypoints\b", extras.get(label, "")):
                points = enumerate(points_by_id[label])
                lines = (
                    f"  keypoints {{ id: {number} label: {_literal(point)} }}\n" for number, point in points if point
                )
                extras[label] = extras.get(label, "") + "".join(lines)
        return LabelMap(self.names, self.display_names, extras)

    def to_pbtxt(self) -> bytes:
        items = []
        for label, name in sorted(self.names.items()):
            display = f"  display_name: {_literal(self.display_names[label])}\n" if label in self.display_names else ""
            items.append(f"item {{\n  id: {label}\n  name: {_literal(name)}\n{display}{self.extras.get(label, '')}}}\n")
        return "".join(items).encode()


def is_background(name: str) -> bool:
    return name.strip("_ ").lower() in ("background", "bg")


def read(path: str) -> LabelMap:
    with errors_about(path):
        return parse(storage.read_text(path), is_pbtxt=storage.suffix(path) == ".pbtxt")


def parse(text: str, is_pbtxt: bool = False) -> LabelMap:
    """Raises ValueError. A background class at id 0 is left out."""
    labels = _parse_pbtxt(text) if is_pbtxt or _PBTXT.search(text) else _parse_names(text)
    if not labels.names:
        raise ValueError("it names no class")
    return labels


def of_names(names: Sequence[str]) -> LabelMap:
    """Number a list of names from 1, after any background at its start. Raises ValueError if a name is repeated."""
    classes = itertools.dropwhile(is_background, names)
    return replace(_checked(list(enumerate(classes, 1)), {}), listed=tuple(names))


def parse_name_lines(text: str) -> list[str]:
    """The names in a file with one on each line. Raises ValueError where their positions are in doubt."""
    lines = numbered_lines(text)
    # Blank lines before, after, or between all names cannot be meant as classes. A lone one may be.
    steps = [(after - before, before) for (before, _), (after, _) in zip(lines, lines[1:], strict=False)]  # noqa: RUF007
    if len({step for step, _ in steps}) > 1:
        raise ValueError(
            f"line {max(steps)[1] + 1} is blank, so the ids of the names after it are in doubt; "
            "remove it, or put a name there"
        )
    names = [name for _, name in lines]
    if _starts_with_ids(names):
        raise ValueError("its lines start with ids; put one name on each line, and nothing else")
    return names


def _starts_with_ids(names: list[str]) -> bool:
    """Whether the lines are like `0 cat`, `1 dog`. In `1 euro`, `2 euro` the numbers belong to the names."""
    matches = [match for name in names[-3:] if (match := re.match(r"([0-9]{1,9})[\s,;:]+(\D.*)", name))]
    if len(names) < 2 or len(matches) < len(names[-3:]):
        return False
    numbers, words = [int(match[1]) for match in matches], {match[2].casefold().removesuffix("s") for match in matches}
    return len(words) == len(matches) and numbers[-1] - numbers[-2] == 1 and abs(numbers[-1] - len(names)) < 2


def beside(folder: str, names: list[str]) -> str | None:
    """The label map among the files `names` of `folder`, if there is exactly one."""
    found = [FILE_NAME] if FILE_NAME in names else [name for name in names if re.search(r"(?i)label.*\.pbtxt$", name)]
    return storage.join(folder, found[0]) if len(found) == 1 else None


def describe_parse_error(error: Exception, text: str) -> str:
    """protobuf's complaint about a text, with the cause that it does not see."""
    place = re.match(r"(\d+):(\d+) : ('.*': )?", str(error))  # It quotes the whole line, however long.
    cause = str(error)[place.end() if place else 0 :][:200].rstrip(".")
    message = f"line {place[1]}:{place[2]}: {cause}" if place else cause
    if any(mark in str(error) for mark in "\u2018\u2019\u201c\u201d"):
        return f"{message}; replace the curly quotes by straight ones"
    return f"{message}; a brace is not closed" if text.count("{") > text.count("}") else message


def _parse_names(text: str) -> LabelMap:
    names = parse_name_lines(text)
    if names and names[0][0] in "{[":
        raise ValueError("this looks like JSON; a label map is protobuf text, or one name a line")
    if all(_CVAT_LINE.fullmatch(name) or name.startswith("#") for name in names):
        names = [name.partition(":")[0].strip() for name in names if not name.startswith("#")]
    return of_names(list(itertools.dropwhile(lambda name: name == "__ignore__", names)))


def _parse_pbtxt(text: str) -> LabelMap:
    from google.protobuf import text_format

    message = _label_map_class()()
    try:
        text = re.sub(r"\r\n?", "\n", text)
        text_format.Parse(text, message, allow_unknown_field=True)
    except text_format.ParseError as error:
        raise ValueError(f"not a label map: {describe_parse_error(error, text)}") from None
    except RecursionError:
        raise ValueError("not a label map: it is nested too deeply") from None
    pairs, display_names = [], {}
    for position, item in enumerate(message.item, 1):
        name = (item.name or item.display_name).strip()
        if not name or not item.HasField("id") or item.id < 0:
            raise ValueError(f"item {position} needs a name and an id that is not negative")
        if item.id or not is_background(name):
            pairs.append((item.id, name))
            if item.name and item.display_name:
                display_names[item.id] = item.display_name.strip()
    others = zip(message.item, _other_fields(text), strict=False)
    extras = {item.id: lines for item, lines in others if lines}
    written = (name for item in message.item for name in (item.name, item.display_name))
    spellings = {name.strip(): name for name in written if name != name.strip()}
    return replace(_checked(pairs, display_names), extras=extras, spellings=spellings)


def _other_fields(text: str) -> Iterator[str]:
    """For each item of a sound label map, the fields that we have no use for, so that they can be written back."""
    from google.protobuf.text_format import Tokenizer

    tokenizer = Tokenizer(text.split("\n"))
    depth, is_item = 0, False
    fields: list[list[str]] = []
    while token := tokenizer.token:
        tokenizer.NextToken()
        if depth == 0 and token.isidentifier():
            is_item = token == "item"
        elif depth == 1 and token.isidentifier() and (not fields or fields[-1][-1] != ":"):
            fields.append([token])
        elif depth == 1 and token in ("}", ">"):
            kept = (" ".join(field).replace(" :", ":") for field in fields if field[0] not in _ITEM_FIELDS)
            if is_item:
                yield "".join(f"  {line}\n" for line in kept)
            fields = []
        elif fields and (depth > 1 or token not in (",", ";")):
            fields[-1].append(token)
        if depth or token != "[":  # `item: [{...}, {...}]` is a list of items.
            depth = max(0, depth + (token in ("{", "<", "[")) - (token in ("}", ">", "]")))


def _checked(pairs: list[tuple[int, str]], display_names: dict[int, str]) -> LabelMap:
    names: dict[int, str] = {}
    ids: dict[str, int] = {}
    for label, name in pairs:
        if names.setdefault(label, name) != name:
            raise ValueError(f"id {label} is both {quoted(names[label])} and {quoted(name)}; give each its own id")
        if ids.setdefault(name, label) != label:
            raise ValueError(f"{quoted(name)} has the ids {ids[name]} and {label}; keep one of them")
    return LabelMap(names, display_names)


@functools.cache
def _label_map_class() -> Any:
    item = ["optional string name 1", "optional int32 id 2", "optional string display_name 3"]
    return message_classes({"Item": item, "LabelMap": ["repeated Item item 1"]})["LabelMap"]


def _literal(name: str) -> str:
    escaped = _ESCAPED.sub(lambda match: "\\" + (match[0] if match[0] in '"\\' else f"{ord(match[0]):03o}"), name)
    return f'"{escaped}"'
