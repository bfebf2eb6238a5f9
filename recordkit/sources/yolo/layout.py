"""Finding the files that describe the YOLO datasets in a folder."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from recordkit import storage
from recordkit.core.text import numbered_lines
from recordkit.layout.splits import split_folder
from recordkit.sources.finder import fold

_NAME_FILES = ("classes.txt", "labels.txt", "_darknet.labels")


def is_names_file(path: str) -> bool:
    return fold(storage.name(path)) in _NAME_FILES or storage.suffix(path) == ".names"


def descriptions(folder: str, files: Iterable[str]) -> list[str]:
    """The file that describes each dataset below `folder`."""
    best: dict[str, tuple[int, str]] = {}
    for name in files:
        suffix = storage.suffix(name)
        if suffix in (".yaml", ".yml"):
            path = storage.join(folder, name)  # A model's YAML has `nc` too, but no `train`.
            rank = 0 if has_key(path, "names") or (has_key(path, "nc") and has_key(path, "train")) else None
        elif suffix == ".data":
            rank = 1 if has_key(storage.join(folder, name), "names") else None
        else:
            rank = 2 if is_names_file(name) else None
        if rank is not None:
            root = root_of(name) if rank == 2 else storage.parent(name)
            preference = 2 * rank + (storage.stem(name) not in ("data", "dataset", "classes"))
            best[root] = min(best.get(root, (preference, name)), (preference, name))
    outermost = [root for root in best if not any(str(above) in best for above in PurePosixPath(root).parents)]
    return [storage.join(folder, best[root][1]) for root in outermost]


def root_of(names_file: str) -> str:
    """Labelling tools leave their class list among the labels, of each split if there are several."""
    parts = names_file.split("/")[:-1]
    while parts and split_folder(f"{parts[-1]}/"):
        parts.pop()
    if parts and fold(storage.name(names_file)) == "classes.txt" and fold(parts[-1]) in ("labels", "annotations"):
        return root_of("/".join(parts))
    return "/".join(parts) or "."


def has_key(path: str, *keys: str) -> bool:
    """Whether a description has any of these keys."""
    try:
        return any(
            line.lstrip("\"'{").startswith(key) or f'"{key}"' in line
            for _, line in numbered_lines(storage.read_text(path))
            for key in keys
        )
    except ValueError:
        return "names" in keys and storage.stem(path) in ("data", "obj")  # Reading it will say what is wrong.
