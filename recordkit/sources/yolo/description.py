"""What describes a YOLO dataset: Ultralytics' data.yaml, Darknet's obj.data, or just a list of names."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from recordkit import storage
from recordkit.core.errors import MissingFileError, UsageError, errors_about
from recordkit.core.text import numbered_lines, quoted, valid_unicode, whole_number
from recordkit.core.yaml_text import load_yaml
from recordkit.layout import inventory
from recordkit.layout.labelmap import parse_name_lines
from recordkit.layout.splits import is_split_name, split_folder, split_in
from recordkit.sources.finder import fold, is_image_name, parts_of
from recordkit.sources.listings import files_in
from recordkit.sources.values import spelled_whole_number
from recordkit.sources.yolo.layout import descriptions, root_of

_MOST_UNNAMED_CLASSES = 100_000


@dataclass
class Config:
    root: str
    names: dict[int, str]
    splits: dict[str, list[str]] = field(default_factory=dict)
    """The folders and list files of each split, as the description writes them."""
    base: str | None = None
    """Ultralytics' `path`."""
    keypoint_shape: tuple[int, int] | None = None
    flipped_points: list[str] = field(default_factory=list)
    """Ultralytics' `flip_idx`."""
    has_only_a_count: bool = False
    """Whether the names are made up from `nc`."""
    path: str = ""
    key_lines: dict[str, int | None] = field(default_factory=dict)
    """The keys of a data.yaml, each with its line if it starts one."""

    def can_name(self, path: str) -> bool:
        return storage.is_reachable(path, self.root) and storage.exists(path)

    def line_of(self, key: str) -> str:
        """The start of a message about a key."""
        return f"line {self.key_lines[key]}: " if self.key_lines.get(key) else ""


def read(path: str) -> Config:
    folder = None
    if storage.is_folder(path):
        folder, found = path, descriptions(path, files_in(path))
        if len(found) > 1:
            raise UsageError(f"{path} holds several YOLO datasets; name one of {', '.join(found)}")
        if not found:
            raise MissingFileError(f"{path} has no data.yaml, obj.data or classes.txt to name its classes")
        path = found[0]
    with errors_about(path):
        text = storage.read_text(path)
        if storage.suffix(path) in (".yaml", ".yml"):
            config = parse_yaml(text, storage.parent(path))
        elif storage.suffix(path) == ".data":
            config = _parse_darknet(text, storage.parent(path))
        else:
            config = _from_names_alone(path, parse_name_lines(text), folder)
        return replace(config, path=path)


def with_stated_splits(config: Config) -> Config:
    """Ultralytics knows only train, val and test, so recordkit enters its other splits under those."""
    stated = inventory.read(config.root).dataset
    own = {f"{split}/images": split for split in stated.splits} if stated and stated.format == "yolo" else {}
    splits: dict[str, list[str]] = {}
    for key, entries in config.splits.items():
        for entry in entries:
            is_renamed = entry in own and (len(entries) > 1 or split_in(own[entry]) is None)
            splits.setdefault(own[entry] if is_renamed else key, []).append(entry)
    return replace(config, splits=splits)


def parse_yaml(text: str, root: str) -> Config:
    """Raises ValueError."""
    content = load_yaml(text)
    if not isinstance(content, dict) or not (content.get("names") or content.get("nc")):
        raise ValueError("it has no `names`, which lists the classes")
    names = content.get("names") or _numbered_names(content["nc"])
    config = Config(root, _read_names(root, names) if isinstance(names, str) else _names(names))
    config.has_only_a_count = not content.get("names")
    lines = {line.partition(":")[0].strip("\"' "): number for number, line in reversed(numbered_lines(text))}
    config.key_lines = {key: lines.get(key) for key in content}
    if isinstance(flipped := content.get("flip_idx"), list):
        config.flipped_points = list(map(str, flipped))
    if (count := content.get("nc")) is not None and _count(count) != len(config.names):
        raise ValueError(f"`nc` is {quoted(count)}, but `names` has {len(config.names)}; correct one of them")
    for key in filter(is_split_name, content):
        entries = value if isinstance(value := content.get(key) or [], list) else [value]
        if not all(isinstance(entry, str) for entry in entries):
            raise ValueError(f"`{key}` must be a path or a list of paths")
        if entries := [entry for entry in entries if entry not in ("", "null", "~", "None")]:
            config.splits[key] = entries
    config.base = content["path"] if isinstance(content.get("path"), str) else None
    if (shape := content.get("kpt_shape")) is not None:
        is_pair = isinstance(shape, list) and len(shape) == 2 and isinstance(shape[0], str) and shape[1] in ("2", "3")
        if not is_pair or not 0 < (whole_number(shape[0]) or 0) <= 10_000:
            raise ValueError("`kpt_shape` must be [points, 2 or 3]")
        config.keypoint_shape = int(shape[0]), int(shape[1])
    return config


def _count(value: object) -> int | None:
    return spelled_whole_number(value) if isinstance(value, str) else None


def _numbered_names(count: object) -> list[str]:
    """The names that Ultralytics makes up for `nc` classes."""
    classes = _count(count)
    if not classes or classes > _MOST_UNNAMED_CLASSES:
        raise ValueError(f"without `names`, `nc` must be a number from 1 to {_MOST_UNNAMED_CLASSES:,}")
    return [f"class_{label}" for label in range(classes)]


def _from_names_alone(path: str, names: list[str], folder: str | None) -> Config:
    root = storage.join(folder, root_of(storage.relative(path, folder))) if folder else storage.parent(path)
    if fold(storage.name(storage.absolute(root))) == "labels" and storage.is_folder(storage.join(root, "../images")):
        root = storage.parent(root)
    files = files_in(root)
    for name, file in files.items():
        if storage.name(name) == storage.name(path):
            others = parse_name_lines(storage.read_text(file.path))
            if any(ours != theirs for ours, theirs in zip(names, others, strict=False)):
                raise ValueError(f"{file.path} gives the same ids other names; convert each folder by itself")
            names = max(names, others, key=len)  # LabelImg's list grows as the labelling goes on.
    lists = [
        name
        for name, file in files.ending_in(".txt").items()
        if is_split_name(storage.with_suffix(name, ""))  # A label file may be called test1.txt too.
        and any(is_image_name(line) for _, line in numbered_lines(storage.read_text(file.path)))
    ]
    return Config(root, _names(names), {storage.stem(name): [name] for name in lists})


def data_folder(config: Config) -> str:
    """Where the paths of the splits start: Ultralytics' `path` if that is there, else beside the description."""
    if config.base and storage.is_reachable(config.base, config.root):
        base = config.base.replace("\\", "/")
        nearby = [storage.join(config.root, above + base) for above in ("", "datasets/")]
        return next(filter(storage.is_folder, [base] if storage.is_remote(base) else nearby), config.root)
    return config.root


def locate_splits(config: Config) -> dict[str, str | None]:
    """The file or folder that each entry of the splits means. If guesses lead two entries to one, both get None."""
    places = {entry: locate(entry, config) for entries in config.splits.values() for entry in entries}

    def is_doubtful(entry: str, place: str) -> bool:
        ending = parts_of(entry)[-2:]
        has_rival = any(other == place and parts_of(rival)[-2:] != ending for rival, other in places.items())
        return has_rival and parts_of(storage.absolute(place))[-len(ending) :] != ending

    return {entry: None if place and is_doubtful(entry, place) else place for entry, place in places.items()}


def locate(entry: str, config: Config) -> str | None:
    """The file or folder meant by a path that was written for another working directory or machine."""
    parts = parts_of(entry)
    written = entry.strip().replace("\\", "/")
    is_absolute = storage.is_absolute(written)
    literal = [written] if is_absolute else [storage.join(base, written) for base in (data_folder(config), config.root)]
    # `train/images` must not shrink to `images`, which may be another split's.
    shortest = 2 if len(parts) > 1 and fold(parts[-1]) == "images" and split_folder(f"{parts[-2]}/") else 1
    tails = [parts[start:] for start in range(len(parts) - shortest + 1) if ".." not in parts[start:]]
    inside = [storage.join(config.root, "/".join(tail)) for tail in tails]
    # What lies beside the description wins over a like-named folder outside it.
    leads_out = written.startswith("..") and not config.base
    return next(filter(config.can_name, [*(inside[:1] if leads_out else []), *literal, *inside]), None)


def _parse_darknet(text: str, root: str) -> Config:
    pairs = (line.partition("=") for _, line in numbered_lines(text) if not line.startswith("#"))
    settings = {key.strip(): value.strip().strip("\"'") for key, _, value in pairs}
    if "names" not in settings:
        raise ValueError("it has no line `names = FILE`")
    splits = {key: [value] for key, value in settings.items() if is_split_name(key) and value}
    splits.pop("eval", None)  # To Darknet it names a metric.
    return Config(root, _read_names(root, settings["names"]), splits)


def _read_names(root: str, entry: str) -> dict[int, str]:
    path = locate(entry, Config(root, {}))
    if path is None or not storage.is_file(path):
        raise ValueError(f"its file of names, {quoted(entry)}, is not there")
    try:
        return _names(parse_name_lines(storage.read_text(path)))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _names(names: list[Any] | dict[Any, Any]) -> dict[int, str]:
    by_id: dict[int, str] = {}
    for key, name in names.items() if isinstance(names, dict) else enumerate(names):
        label = whole_number(str(key))
        if label is None or label >= (1 << 31) - 1 or not isinstance(name, str) or not name.strip():
            raise ValueError(f"class {quoted(key)} needs a whole number for its id, and a name")
        if label in by_id:
            raise ValueError(f"class {label} is both {quoted(by_id[label])} and {quoted(name)}; give each its own id")
        by_id[label] = valid_unicode(name.strip())
    if not by_id:
        raise ValueError("it names no class")
    return by_id
