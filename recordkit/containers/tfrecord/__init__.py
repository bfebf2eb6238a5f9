"""TFRecord."""

from recordkit.containers.tfrecord.framing import (
    FRAME_SIZE,
    HEADER_SIZE,
    Writer,
    digest,
    find_start,
    frame,
    hop,
    masked_crc,
    payload_size,
    read_record,
    scan_runs,
)
