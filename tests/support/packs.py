"""RecordIO packs, built from the format's description and not by the code under test."""

import struct

from tests.support.images import jpeg

MAGIC = bytes.fromhex("0a23d7ce")


def payload(label, key, body=b""):
    if isinstance(label, list):
        return struct.pack(f"<IfQQ{len(label)}f", len(label), 0, key, 0, *label) + body
    return struct.pack("<IfQQ", 0, label, key, 0) + body


def framed(data):
    return MAGIC + struct.pack("<I", len(data)) + data + bytes(-len(data) % 4)


def write(folder, records, name="train", index=True):
    """`records` are (key, label, body)."""
    folder.mkdir(parents=True, exist_ok=True)
    data, lines = bytearray(), []
    for key, label, body in records:
        lines.append(f"{key}\t{len(data)}\n")
        data += framed(payload(label, key, body))
    (folder / f"{name}.rec").write_bytes(data)
    if index:
        (folder / f"{name}.idx").write_text("".join(lines))
    return folder / f"{name}.rec"


def plain(labels):
    return [(key, label, jpeg(key)) for key, label in enumerate(labels)]


def insightface(identities=2, each=2):
    count = identities * each
    images = [(key, (key - 1) // each, jpeg(key)) for key in range(1, count + 1)]
    ranges = [(count + 1 + n, [1 + n * each, 1 + (n + 1) * each], b"") for n in range(identities)]
    return [*images, (0, [count + 1, count + 1 + identities], b""), *ranges]
