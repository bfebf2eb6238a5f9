"""MXNet RecordIO."""

from recordkit.containers.recordio.framing import (
    ID_OFFSET,
    MAGIC,
    find_start,
    frame,
    label_and_body,
    read_packed,
    read_record,
    scan_runs,
)
from recordkit.containers.recordio.header import HEADER, NO_HEADER, Packed, pack, unpack, with_id
