"""Ordering the images, joining the parts, and publishing the pack."""

from __future__ import annotations

import shlex
from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from recordkit import storage
from recordkit.containers import recordio
from recordkit.containers.index_text import write_pairs
from recordkit.containers.names import index_path
from recordkit.containers.recordio.images import PackImages
from recordkit.containers.recordio.writer import PackWriter
from recordkit.core.errors import UsageError, require_choice
from recordkit.core.limits import DEFAULT_MAX_LOSS
from recordkit.core.numbers import permutation
from recordkit.core.passed_over import report_passed_over
from recordkit.core.report import Report
from recordkit.core.sample import StoredFile
from recordkit.core.text import plural, printable
from recordkit.engine.staging import Staging
from recordkit.jobs import losses
from recordkit.jobs.pack.items import Collection, collect, pin_classes
from recordkit.jobs.pack.part import Part, PartTask, write_part
from recordkit.layout.packs import class_names_path, owns_property, packs_in, read_class_names
from recordkit.parallel import Runner
from recordkit.rules.policy import Policy
from recordkit.sources.labelled import Item

LAYOUTS = ("plain", "insightface")
_PART_BYTES = 16 << 20
_LOCAL_BLOCK = 1 << 18  # Stays in the processor's cache.
_PART_ITEMS = 2000
_SIZE_IF_UNKNOWN = 30_000


def pack(
    sources: storage.Paths,
    output: storage.PathLike,
    *,
    layout: str = "plain",
    shuffle: bool = False,
    seed: int = 0,
    images: storage.PathLike | None = None,
    strict: bool = False,
    max_loss: float = DEFAULT_MAX_LOSS,
    overwrite: bool = False,
    fast: bool = False,
    jobs: int | None = None,
    quiet: bool = False,
) -> Report:
    """Write class folders, .lst files or other .rec files as the .rec `output`, with its .idx.

    If nothing is published, RecordkitError is raised with its `report`. The keywords are the command's options.
    """
    require_choice("--layout", layout, LAYOUTS)
    losses.check_max_loss(max_loss)
    paths, target, is_insightface = storage.as_list(sources), storage.as_path(output), layout == "insightface"
    if storage.suffix(target) != ".rec":
        raise UsageError(f"the output must be named like {storage.join(target, 'train.rec')}")
    if shuffle and is_insightface:
        raise UsageError(
            "--shuffle makes a plain pack of images alone; the insightface layout keeps identities together"
        )
    name = storage.name(target)
    with Runner(jobs, progress=not quiet) as runner:
        runner.start_workers()
        collection = collect(paths, None if images is None else storage.as_path(images))
        with Staging(storage.parent(target), runner) as staging:
            pin_classes(collection, target)
            replaced = staging.existing([name, index_path(name, True), class_names_path(name)])
            staging.refuse_to_replace(replaced, [origin.path for origin in collection.origins], overwrite)
            report = Report("pack", notes=collection.notes, skipped_rules=["image-damaged"] if fast else [])
            report_passed_over(report, collection.passed_over)
            if not is_insightface:
                _keep_only_identities(collection)
            policy = Policy(decode=not fast, for_tensorflow=False, first_label=0)
            tasks = [
                PartTask(collection.origins, items, policy, staging.path(f"part-{number}"))
                for number, items in enumerate(_parts(_ordered(collection, is_insightface, shuffle, seed)))
            ]
            total, labels, sizes = losses.Outcome(), array("q"), set()
            with storage.open_output(
                staging.path("rec"), sum(item.size or _SIZE_IF_UNKNOWN for item in collection.items)
            ) as write:
                writer = PackWriter(write)
                for task, part in zip(tasks, runner.map(write_part, tasks, "Packing"), strict=True):
                    _append(writer, task.path, part, first_key=len(labels) + is_insightface)
                    total.add(part.outcome, report)
                    labels.extend(part.labels)
                    sizes |= part.sizes
                losses.judge(total, report, max_loss, strict)
                if is_insightface:
                    writer.write_ranges(labels)
            storage.require_unchanged(origin.pack.stored for origin in collection.origins if origin.pack)
            write_pairs(staging.path("idx"), writer.keys, writer.offsets, "\t")
            num_classes = max(labels) + 1 if min(labels) >= 0 else None
            moves = _side_files(staging, name, collection, num_classes, sizes, overwrite)
            staging.publish([*moves, ("idx", index_path(name, True)), ("rec", name)], replaced)
    report.details |= {"pack": target, "layout": layout, "num_classes": num_classes}
    report.next_command = f"recordkit audit {shlex.quote(target)}"
    return report


def _keep_only_identities(collection: Collection) -> None:
    """In a plain pack, InsightFace's loader would take an image labelled `[identity, 1]` at key 0 for the header."""
    faces = {number for number, o in enumerate(collection.origins) if o.pack and PackImages(o.pack).is_insightface}
    longer = [item for item in collection.items if item.origin in faces and len(item.labels) > 1]
    for item in longer:
        item.labels = item.labels[:1]
    if longer:
        collection.notes.append(f"{plural(len(longer), 'label')} had more than the identity, which alone is kept.")


def _ordered(collection: Collection, is_insightface: bool, shuffle: bool, seed: int) -> list[Item]:
    items = collection.items
    if is_insightface:
        classes = (item.labels[0] for item in items if item.labels)
        if collection.origins[0].schema.is_detection or not all(label.is_integer() for label in classes):
            raise UsageError("the insightface layout needs a whole-numbered class as each image's first label")
        items = sorted(items, key=lambda item: item.labels[:1])
    elif shuffle:
        items = [items[index] for index in permutation(len(items), seed)]
    if is_insightface or shuffle:
        for item in items:
            item.key = item.key if collection.origins[item.origin].pack else None
    return items


def _parts(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    start = size = 0
    for end, item in enumerate(items, 1):
        size += item.size or _SIZE_IF_UNKNOWN
        if size >= _PART_BYTES or end - start >= _PART_ITEMS or end == len(items):
            yield items[start:end]
            start, size = end, 0


def _append(writer: PackWriter, path: str, part: Part, first_key: int) -> None:
    keys = [first_key + position if key is None else key for position, key in enumerate(part.keys)]
    writer.write_framed(keys, part.offsets, _blocks_with_ids(path, part, keys))
    storage.remove(path)


def _blocks_with_ids(path: str, part: Part, keys: list[int]) -> Iterator[bytearray]:
    """A part's bytes, with each record's key as its header's id."""
    reader = storage.RangeReader(StoredFile(path, part.size))
    places = (np.array(part.offsets, np.int64)[:, None] + recordio.ID_OFFSET + np.arange(8)).ravel()
    ids, step = np.array(keys, "<i8").view(np.uint8), _PART_BYTES if reader.is_remote else _LOCAL_BLOCK
    for start in range(0, part.size, step):
        block, (low, high) = bytearray(reader.read(start, step)), places.searchsorted([start, start + step])
        np.frombuffer(block, np.uint8)[places[low:high] - start] = ids[low:high]
        yield block
    reader.close()


def _side_files(
    staging: Staging,
    name: str,
    collection: Collection,
    num_classes: int | None,
    sizes: set[tuple[int, int]],
    overwrite: bool,
) -> list[tuple[str, str]]:
    moves = []
    if num_classes and collection.class_names:
        names = (
            printable(collection.class_names.get(label, str(label)))
            for label in range(max(num_classes, max(collection.class_names) + 1))
        )
        moves.append((staging.write("names", "".join(f"{name}\n" for name in names).encode()), class_names_path(name)))
    if num_classes and owns_property(storage.join(staging.folder, name)):
        width, height = next(iter(sizes)) if len(sizes) == 1 else (0, 0)
        content = {"property": f"{num_classes},{height},{width}\n".encode()}
        # The first pack in a folder has the `property` until train.rec comes.
        others = [storage.join(staging.folder, other) for other in packs_in(staging.folder) if other != name]
        is_handed_over = len(others) == 1 and not staging.existing([name]) and bool(read_class_names(others[0]))
        staging.refuse_to_replace(staging.differing(content), [], overwrite or is_handed_over)
        moves.append((staging.write("property", content["property"]), "property"))
    return moves
