"""Located, decoded records, in the batches that the one reader yields."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple, cast

from msgspec import Struct

from recordkit import storage
from recordkit.containers.files import RecordFile
from recordkit.containers.tfrecord.table import Table, parse_table, table_of
from recordkit.core.sample import Defect, Features, Location, Sample
from recordkit.layout import manifest
from recordkit.layout.labelmap import LabelMap
from recordkit.schemas.contents import Contents
from recordkit.schemas.recognition import decode
from recordkit.schemas.roles import OBJECT_PREFIXES
from recordkit.schemas.schema import Schema, Task


@dataclass(frozen=True)
class Origin:
    """What all records of one file, or of one split of a dataset, have in common."""

    path: str
    series: str
    """Files with the same series are the shards of one whole."""
    split: str | None
    """Either "train", "val" or "test", if a name tells."""
    task: Task | None
    first_label: int
    label_map: LabelMap | None = None
    """The one beside the shards, or the dataset's own list of classes."""
    schema: Schema | None = None
    file: RecordFile | None = None
    """The record file. For a source dataset it is None, and so is `schema`."""
    listed: manifest.Shard | None = None
    """What the manifest says of the file."""
    stated_classes: int | None = None
    """What `property` says of a pack."""
    source: str = ""
    """The name of the source that read it."""
    split_name: str | None = None
    """The name that the split has in the input, such as `valid` or `train2017`."""
    noticed: frozenset[str] = frozenset()
    """The rules whose faults that source records as it reads."""
    has_made_up_ids: bool = False
    """Whether the files give only class names, so that the ids are their reader's own and mean nothing to a trainer."""
    indexes: tuple[str, ...] = ()
    """The index files beside a shard."""
    image_list: str | None = None
    """The .lst beside a pack."""
    repeats_images: bool = False
    """Whether images repeat on purpose, as they do in a list of verification pairs."""

    @property
    def format(self) -> str | None:
        return self.file.format if self.file else None

    @property
    def contents(self) -> Contents:
        return (self.schema or Schema).contents

    @property
    def split_title(self) -> str:
        """What reports and the viewer call its split. For TFDS, that is not the name of the shards, `mnist-test`."""
        return self.contents.stated_split or self.split_name or "train"

    @functools.cached_property
    def absolute_path(self) -> str:
        """It is kept because following links asks the file system, and rules need it for every batch."""
        return storage.absolute(self.path)


class Record(Struct, gc=False):
    """One example and its place. A record of a file has its payload too, and the schema that it was read by."""

    place: Location
    sample: Sample
    features: Features | None = None
    payload: bytes | None = None
    schema: Schema | None = None


class Damage(NamedTuple):
    """Bytes of a file that hold no sound record."""

    place: Location
    end: int
    defect: Defect


class Batch:
    """Consecutive records of one origin. Those of a file are decoded only once somebody asks for `records`."""

    def __init__(self, origin: Origin, records: list[Record] | None = None) -> None:
        self.origin = origin
        self.numbers: list[int | None] = []
        """Each payload's key in an indexed .rec, or else its number, counted from the start of the range."""
        self.offsets: list[int] = []
        self.payloads: list[bytes] = []
        self.damage: list[Damage] = []
        self.checksums = bytearray()
        """The stored checksum of each TFRecord payload."""
        self.has_keys = False
        """Whether `numbers` are keys."""
        self._records = records
        self._bookkeeping: list[Record] = []

    def __len__(self) -> int:
        """The number of examples."""
        return len(self.records if self.origin.task or self._records is not None else self.payloads)

    def place(self, index: int) -> Location:
        """The place of a payload."""
        return Location(self.origin.path, self.numbers[index], self.offsets[index])

    @property
    def records(self) -> list[Record]:
        if self._records is None:
            self._records = self._decode()
        return self._records

    @property
    def bookkeeping(self) -> list[Record]:
        """The sound records that are no examples: InsightFace's header and identities."""
        _ = self.records
        return self._bookkeeping

    def in_file_order(self) -> list[Record]:
        """A record for each place, even one that holds no example. Damage has no payload, and that defect."""
        damaged = (Record(damage.place, Sample(defects=(damage.defect,))) for damage in self.damage)
        return sorted([*self.records, *self.bookkeeping, *damaged], key=lambda record: record.place.offset or 0)

    @functools.cached_property
    def table(self) -> Table:
        """The Examples as columns, whose rows are the positions in `records`. Without images, nothing is decoded."""
        if self.origin.task or not self.payloads:
            return table_of([record.features for record in self.records])
        return parse_table(self.payloads)

    @functools.cached_property
    def other_features(self) -> Table:
        """The columns that the schema does not read, less the lists that have values for each of its objects."""
        if not self.origin.task or self.origin.schema is None:
            return self.table
        features = [record.features for record in self.records]
        keys = set().union(*filter(None, features)) - _keys_of(self.origin.schema)
        others = {key for key in keys if not key.startswith(OBJECT_PREFIXES)}
        return table_of(features, others) if others else Table(len(features), [], {})

    def _decode(self) -> list[Record]:
        path, records = self.origin.path, []
        for number, offset, payload in zip(self.numbers, self.offsets, self.payloads, strict=True):
            sample, features, schema = decode(payload, cast(Schema, self.origin.schema))
            if sample is None:
                self._bookkeeping.append(Record(Location(path, number, offset), Sample(), None, payload, schema))
            else:
                place = Location(path, number, offset, sample.name, sample.image_id)
                records.append(Record(place, sample, features, payload, schema))
        return records


@functools.lru_cache(maxsize=64)
def _keys_of(schema: Schema) -> frozenset[str]:
    return frozenset([*schema.keys.values(), *schema.feature_spec()])
