"""The splits of a VOC dataset: those of the lists in ImageSets, or else those of its folders."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Mapping

from recordkit import storage
from recordkit.core.sample import Sample
from recordkit.core.text import quoted, some_of
from recordkit.layout import inventory
from recordkit.layout.splits import choose_split, divide_by_folder, is_split_name, split_folder
from recordkit.sources.dataset import Dataset, new_sample
from recordkit.sources.finder import fold, is_image_name, parts_of
from recordkit.sources.voc.layout import Identity


def into_splits(
    samples: dict[str, Sample], files: storage.Listing, identity: Identity, image_set: str | None, dataset: Dataset
) -> dict[str, list[Sample]]:
    lists = {
        storage.stem(name): file.path
        for name, file in files.ending_in(".txt").items()
        if fold(storage.parent(name)) in ("imagesets", "imagesets/main")
    }
    if lists and image_set:
        chosen = choose_split(lists, image_set, dataset.path)
    else:
        stated = own.splits if (own := inventory.read(dataset.path).dataset) else []
        chosen = {name: path for name, path in lists.items() if is_split_name(name) or name in stated} or (
            lists if len(lists) == 1 else {}
        )
        if "trainval" in lists and chosen and not any(fold(name).startswith("train") for name in chosen):
            message = "there is no list train; --image-set trainval converts the training images"
            dataset.add_defect(dataset.path, "split-missing", message)
    if not chosen:
        if lists:
            known = some_of(lists, len(lists))
            dataset.notes.append(f"No list is train, val or test, so every XML is taken; --image-set takes {known}.")
        return choose_split(divide_by_folder(samples, dataset.path), image_set, dataset.path)
    by_ending: dict[str, list[str]] = defaultdict(list)
    for key in samples:
        for ending in _endings(key):
            by_ending[ending].append(key)
    return {name: _listed(path, samples, by_ending, identity, dataset) for name, path in chosen.items()}


def _endings(key: str) -> list[str]:
    parts = key.split("/")
    return ["/".join(parts[depth:]) for depth in range(len(parts))]


def _listed(
    path: str, samples: Mapping[str, Sample], by_ending: Mapping[str, list[str]], identity: Identity, dataset: Dataset
) -> list[Sample]:
    rows = [(number, line, line.rsplit(None, 1)) for number, line in storage.read_lines(path)]
    # A class's list holds the whole set, with -1 after the images that lack the class.
    has_flags = all(len(fields) == 2 and fields[1] in ("-1", "0", "1") for _, _, fields in rows)
    members: dict[str, Sample] = {}
    listed = []
    folders = {ending.partition("/")[0] for ending in by_ending if "/" in ending}
    for number, line, fields in rows:
        if has_flags and fields[1] == "-1":
            continue
        entry = "/".join(parts_of(fields[0] if has_flags else line))
        key = identity(f"{entry}.xml")
        if key not in by_ending and (is_image_name(entry) or storage.suffix(entry) == ".xml"):
            key = identity(entry)
        matches = [key] if key in samples else by_ending.get(key, [])
        if len(matches) > 1:  # The same name in several folders: only the folder of the list's own split can be meant.
            matches = [match for match in matches if split_folder(match) == fold(storage.stem(path))] or matches
        elif not matches:  # A longer path, perhaps of another machine, unless it leads through one of our folders.
            endings = itertools.pairwise(_endings(key))
            matches = [end for before, end in endings if end in samples and before.partition("/")[0] not in folders][:1]
        if len(matches) == 1:
            members[matches[0]] = samples[matches[0]]
        else:
            problem = f"could be any of {some_of(matches, len(matches), 3)}" if matches else "has no image and no XML"
            members[key] = new_sample(entry, path, None, f"line {number}: {quoted(entry)} {problem}")
        listed.append((number, matches[0] if len(matches) == 1 else key))
    dataset.note_repeats(path, listed)
    return list(members.values())
