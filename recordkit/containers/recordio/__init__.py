"""MXNet RecordIO."""

from recordkit.containers.recordio.framing import (
    HEADER,
    ID_OFFSET,
    MAGIC,
    NO_HEADER,
    Packed,
    find_start,
    frame,
    label_and_body,
    pack,
    read_packed,
    read_record,
    scan_runs,
    unpack,
    with_id,
)
