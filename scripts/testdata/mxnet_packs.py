"""Packs written by MXNet itself. Runs in MXNet's environment."""

import sys
from pathlib import Path
from typing import Any

import cv2
import mxnet as mx
import numpy as np

IDENTITIES, EACH = 4, 5


def face(identity: int, variant: int) -> Any:
    generator = np.random.RandomState(100 * identity + variant)
    pixels = np.full((112, 112, 3), generator.randint(150, 230, 3), np.uint8)
    x, y = (56 + generator.randint(-6, 7, 2)).tolist()
    cv2.ellipse(pixels, (x, y), (34, 44), 0, 0, 360, (60 * identity, 150, 240 - 50 * identity), -1)
    for side in (-13, 13):
        cv2.circle(pixels, (x + side, y - 10), 4 + identity, (40, 30, 30), -1)
    cv2.ellipse(pixels, (x, y + 14), (14, 8), 0, 0, 180, (40, 30, 30), 2)
    return pixels


def write(folder: Path, records: list[tuple[int, Any, Any]]) -> None:
    folder.mkdir()
    writer = mx.recordio.MXIndexedRecordIO(str(folder / "train.idx"), str(folder / "train.rec"), "w")
    for key, label, pixels in records:
        header = mx.recordio.IRHeader(0, label, key, 0)
        writer.write_idx(key, mx.recordio.pack(header, b"") if pixels is None else mx.recordio.pack_img(header, pixels))
    writer.close()


def main(root: Path) -> None:
    faces = [(identity, face(identity, variant)) for identity in range(IDENTITIES) for variant in range(EACH)]
    after = len(faces) + 1
    identities = [(after + n, [1 + n * EACH, 1 + (n + 1) * EACH], None) for n in range(IDENTITIES)]
    images = [(key, label, pixels) for key, (label, pixels) in enumerate(faces, 1)]
    write(root / "faces", [*images, (0, [after, after + IDENTITIES], None), *identities])
    (root / "faces" / "property").write_text(f"{IDENTITIES},112,112\n")
    write(root / "plain", [(key, *faces[key]) for key in (3, 17, 0, 11, 8, 5)])
    boxes = [[4, 5, 112, 112, 0, 0.2, 0.1, 0.8, 0.9] + [1, 0.375, 0.5, 0.625, 0.75] * count for count in (1, 0, 1)]
    write(root / "detection", [(key, label, faces[key][1]) for key, label in enumerate(boxes)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
