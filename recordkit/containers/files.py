"""A record file, told by its content, and the one way to scan it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from recordkit import storage
from recordkit.containers import compression as compressions
from recordkit.containers import recordio, tfrecord
from recordkit.containers.columns import Columns
from recordkit.containers.compression import Compression
from recordkit.containers.names import is_record_name
from recordkit.containers.tfrecord import example
from recordkit.containers.window import Run, Scanned, Window
from recordkit.core.sample import Defect, StoredFile
from recordkit.images.content import describe

Format = Literal["tfrecord", "recordio", "parquet"]

PARQUET_MAGIC = b"PAR1"
_BY_SUFFIX: dict[str, Format] = {".rec": "recordio", ".parquet": "parquet"}
PEEK_BLOCK = 1 << 18
"""For looking at a few records; a scan of remote data reads far larger blocks."""
ARRAY_RECORD = "an ArrayRecord file, which recordkit does not read"

_ARRAY_RECORD_START = bytes.fromhex("83af70d10d884a3f")
_LARGEST_BARE_EXAMPLE = 64 << 20


@dataclass(frozen=True)
class RecordFile:
    stored: StoredFile
    format: Format
    compression: Compression | None = None
    defect: Defect | None = None
    """Why there is nothing to scan."""
    columns: Columns | None = field(default=None, compare=False, repr=False)
    """If it is a table, whose rows are read as Examples. Its offsets then count rows, and not bytes."""

    @property
    def path(self) -> str:
        return self.stored.path

    @property
    def is_recordio(self) -> bool:
        return self.format == "recordio"

    @property
    def is_array_record(self) -> bool:
        return self.defect is not None and self.defect.message.endswith(ARRAY_RECORD)

    @property
    def extent(self) -> int:
        """The offset of its end, unless it is compressed."""
        return self.stored.size

    @property
    def step(self) -> int:
        """About how many bytes of the file lie between one offset and the next."""
        return max(1, self.stored.size // max(1, self.extent))

    def cuts(self, count: int) -> list[int]:
        """Where up to so many ranges of about one size start."""
        return [self.extent * number // count for number in range(count)]

    def window(self, block: int | None = None) -> Window:
        return Window(storage.RangeReader(self.stored), self.compression, block)

    def scan_runs(self, window: Window, start: int, stop: int | None) -> Iterator[Run | Scanned]:
        """The records that start in a range of the bytes after decompression. `start` is a record's."""
        return recordio.scan_runs(window, start, stop) if self.is_recordio else tfrecord.scan_runs(window, start, stop)

    def scan(self, window: Window | None = None, start: int = 0, stop: int | None = None) -> Iterator[Scanned]:
        """The same records, one at a time."""
        for found in self.scan_runs(window or self.window(), start, stop):
            if isinstance(found, Run):
                yield from zip(found.edges, found.edges[1:], found.payloads, strict=False)
            else:
                yield found

    def first_payloads(self, count: int, stop: int | None = None) -> Iterator[bytes]:
        """The sound ones among the first `count` records that start before `stop`."""
        found = islice(self.scan(self.window(PEEK_BLOCK), stop=stop), count)
        return (payload for _, _, payload in found if isinstance(payload, bytes))

    def find_start(self, window: Window, offset: int) -> int | None:
        return recordio.find_start(window, offset) if self.is_recordio else tfrecord.find_start(window, offset)


def sniff(stored: StoredFile) -> RecordFile:
    """Tell a file's format and compression from its first bytes. One that holds no records gets a `defect`."""
    by_name = _BY_SUFFIX.get(storage.suffix(stored.path), "tfrecord")
    if stored.stamp == storage.DANGLING:
        return RecordFile(stored, by_name, None, Defect("missing-shard", "it is a link that leads nowhere"))
    reader = storage.RangeReader(stored)
    head = reader.read(0, 512)
    # The checksum comes first: a length can begin with the bytes of gzip or zlib.
    if tfrecord.payload_size(head) is not None:
        return RecordFile(stored, "tfrecord")
    if head.startswith(recordio.MAGIC):
        return RecordFile(stored, "recordio")
    if head.startswith(PARQUET_MAGIC):
        return RecordFile(stored, "parquet")
    compression = compressions.recognise(head)
    if compression:
        window = Window(reader, compression)
        inner = window.read(0, 512)
        if tfrecord.payload_size(inner) is not None:
            return RecordFile(stored, "tfrecord", compression)
        if inner.startswith(recordio.MAGIC):
            return _unusable(stored, by_name, f"a .rec file compressed with {compression}; decompress it")
        if inner or not window.fault or compression == "gzip":
            head = inner
            if window.fault and len(inner) < tfrecord.HEADER_SIZE:
                return RecordFile(stored, by_name, compression, window.fault)
        else:
            compression = None
    if not head:
        return RecordFile(stored, by_name, compression, Defect("empty-file", "the file holds no record"))
    description = ARRAY_RECORD if head.startswith(_ARRAY_RECORD_START) else describe(head)
    if description is None and head[0] in b"\n\x12" and not compression and stored.size <= _LARGEST_BARE_EXAMPLE:
        description = _as_bare_example(reader.read(0, stored.size))
    if description is None and is_record_name(stored.path):
        # Perhaps only its start is damaged.
        file = RecordFile(stored, "tfrecord" if compression else by_name, compression)
        if len(head) < tfrecord.HEADER_SIZE or any(isinstance(payload, bytes) for _, _, payload in file.scan()):
            return file
        if not file.is_recordio and head[4:8] == bytes(4) and any(head):
            return file
    if description is None:
        description = "all zeros at its start" if not any(head) else f"of an unknown kind, starting {head[:8].hex(' ')}"
    return _unusable(stored, by_name, f"{compression} data that is {description}" if compression else description)


def _as_bare_example(data: bytes) -> str | None:
    try:
        features = example.parse(data)
    except ValueError:
        return None
    name = "SequenceExample" if any(feature.kind == "sequence" for feature in features.values()) else "Example"
    advice = "write its bytes as a record, with tf.io.TFRecordWriter"
    return f"one bare tf.train.{name}, without the framing of a TFRecord file; {advice}" if any(features) else None


def with_footer(file: RecordFile) -> RecordFile:
    """A Parquet file can be scanned only after this. It is apart from `sniff`, since it needs the extra."""
    if file.format != "parquet" or file.defect:
        return file
    from recordkit.containers.parquet.reading import opened

    return opened(file)


def _unusable(stored: StoredFile, by_name: Format, description: str) -> RecordFile:
    return RecordFile(stored, by_name, None, Defect("not-a-record-file", f"this is {description}"))
