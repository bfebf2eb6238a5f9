"""The converter's task: write one shard."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.compression import Compression
from recordkit.core import limits
from recordkit.core.sample import Defect, Object, Sample
from recordkit.core.text import valid_unicode
from recordkit.core.version import VERSION
from recordkit.jobs.losses import Outcome
from recordkit.layout import manifest
from recordkit.rules.fixes import Fixes
from recordkit.rules.policy import Policy
from recordkit.schemas.catalog import schema_named
from recordkit.schemas.schema import KeypointNames
from recordkit.sources import dataset


@dataclass(frozen=True)
class Recipe:
    """What all shards of a run share."""

    policy: Policy
    fixes: Fixes
    schema: str
    compression: Compression | None
    renames: dict[str, str]
    keypoint_names: KeypointNames


@dataclass(frozen=True)
class ShardTask:
    recipe: Recipe
    samples: Sequence[Sample]
    source_ids: Sequence[int]
    staging: str
    resume: bool


class Receipt(msgspec.Struct):
    """Saved beside a finished shard, for `--resume`. The shard's `file` is its name in the staging folder."""

    shard: manifest.Shard
    outcome: Outcome
    labels: list[int]
    is_reused: bool = False


def write_shard(task: ShardTask) -> Receipt:
    name = _fingerprint(task)
    path = storage.join(task.staging, name)
    if task.resume and (stored := storage.stat(path)) and storage.is_file(f"{path}.json"):
        with contextlib.suppress(msgspec.DecodeError):
            receipt = msgspec.json.decode(storage.read_bytes(f"{path}.json"), type=Receipt)
            if receipt.shard.size == stored.size:
                return replace(receipt, is_reused=True)
    recipe, outcome = task.recipe, Outcome()
    labels: set[int] = set()
    with storage.open_output(path) as write:
        writer = tfrecord.Writer(write, recipe.compression)
        for sample, source_id in zip(task.samples, task.source_ids, strict=True):
            loaded = _with_class_ids(dataset.load(sample), recipe)
            fixed = outcome.process(dataset.location(sample), loaded, recipe.policy, recipe.fixes).sample
            if fixed is not None:
                fixed.image_id, fixed.name = str(source_id), valid_unicode(fixed.name or "")
                payload = schema_named(recipe.schema).encode(fixed, recipe.keypoint_names)
                if limits.is_over_record_limit(len(payload)):
                    too_large = Defect("record-too-large", limits.describe_record_limit(len(payload)))
                    outcome.take_back(dataset.location(sample), fixed, too_large)
                    continue
                writer.write(payload)
                labels.update([thing.label or 0 for thing in fixed.objects or ()])
        writer.finish()
    receipt = Receipt(
        manifest.Shard(name, writer.records, writer.size, tfrecord.digest(writer.crcs)), outcome, sorted(labels)
    )
    storage.write_bytes(f"{path}.json", msgspec.json.encode(receipt))
    return receipt


def _fingerprint(task: ShardTask) -> str:
    """Covers the annotations, the options, and each image's size and time, so an equal name means equal bytes."""
    recipe, labels = task.recipe, task.recipe.policy.label_map
    settings = (VERSION, limits.overrides(), repr(recipe), labels and labels.to_pbtxt(), task.source_ids)
    try:
        samples = msgspec.msgpack.encode(task.samples)
    except UnicodeEncodeError:  # A file name that is not UTF-8.
        samples = repr(task.samples).encode()
    return hashlib.sha256(repr(settings).encode() + samples).hexdigest()[:32]


def _with_class_ids(sample: Sample, recipe: Recipe) -> Sample:
    ids = recipe.policy.label_map.ids if recipe.policy.label_map else {}

    def numbered(thing: Object) -> Object:
        name = recipe.renames.get(thing.name or "", thing.name)
        label = ids.get(name or "")
        return thing if (label, name) == (thing.label, thing.name) else replace(thing, label=label, name=name)

    return replace(sample, objects=sample.objects and [numbered(thing) for thing in sample.objects])
