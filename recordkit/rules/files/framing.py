"""Faults that discovery and the scan of a file record."""

from __future__ import annotations

from recordkit.layout import naming
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Rule, Subject, Wording
from recordkit.rules.subjects import ALL_RECORDS, FILE_RECORDS

_PARQUET_SYMPTOM = "Loading the dataset fails, or gives other values than were written."


class FileRule(Rule):
    subject = FILE_RECORDS

    def examined(self, batch: InspectedBatch) -> int:
        return super().examined(batch) + len(batch.batch.damage)


class TruncatedFile(FileRule):
    name = "truncated-file"
    finds = "A file that ends inside a record, or a compressed stream that lacks its end."
    symptom = (
        "Training stops with a DataLossError when it gets there. A cut inside a header, or a missing gzip trailer, "
        "loses data with no error at all."
    )
    fix = "Copy or download the file again. `recordkit repair` keeps the records before the cut."
    wordings = {"parquet": Wording(_PARQUET_SYMPTOM, "Copy or download the file again.")}
    errors = ("DataLossError: truncated record at",)


class CorruptRecord(FileRule):
    name = "corrupt-record"
    finds = (
        "A record whose length or payload fails its checksum, or broken RecordIO framing. The scan goes on at the "
        "next sound record."
    )
    symptom = "A DataLossError that names no file. Under `ignore_errors()` the rest of the shard is lost silently."
    fix = "Copy the file again, or let `recordkit repair` keep the sound records."
    wordings = {
        "parquet": Wording(
            _PARQUET_SYMPTOM, "Copy the file again, or let `recordkit convert --max-loss 100` keep the sound rows."
        )
    }
    errors = ("DataLossError: corrupted record at", "Invalid RecordIO File")


class RecordTooLarge(FileRule):
    name = "record-too-large"
    finds = "A record over the size limit. It is not read."
    symptom = "Shuffle buffers of such records exhaust memory."
    fix = "Raise the limit with `--max-record-mb` if the size is meant."
    subject = ALL_RECORDS


class NotARecordFile(FileRule):
    name = "not-a-record-file"
    finds = "A file that is named or given as a shard but is something else, such as a Git LFS pointer or an HTML page."
    symptom = "The first read fails."
    fix = "The message says what it is. Put a shard in its place, or keep it out of the file pattern."
    errors = ("DataLossError: corrupted record at 0",)
    is_repairable = False


class EmptyFile(FileRule):
    name = "empty-file"
    finds = "A shard or pack with no record."
    symptom = "An input pipeline that repeats it waits for ever for its first batch."
    fix = "Write it again; the script that made it probably found no images."


class MissingShard(Rule):
    name = "missing-shard"
    finds = (
        "A shard that the manifest or TFDS's `dataset_info.json` lists, or that the `-of-` in its neighbours' names "
        "calls for, is absent. A whole TFDS split that is absent is one warning."
    )
    symptom = "The model trains on part of the data and nothing says so."
    fix = "Copy the missing shard."
    on_error = None
    is_repairable = False
    subject = Subject(
        lambda batch: batch.origin.listed or (batch.origin.file and naming.parse_shard_name(batch.origin.path))
    )
