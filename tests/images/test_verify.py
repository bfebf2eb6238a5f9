"""The verdicts, held against the three real decoders."""

import random

from PIL import ImageFilter

from recordkit import audit
from tests.support.decoders import refusers
from tests.support.images import noise, save, with_stray_bytes
from tests.support.shards import write

VARIETIES = [
    *(("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")),
    *(
        ("JPEG", "RGB", options)
        for options in ({"progressive": True}, {"subsampling": 0}, {"restart_marker_rows": 1}, {"orientation": 6})
    ),
    *(("PNG", mode, {}) for mode in ("RGB", "L", "RGBA", "LA", "P", "1", "I;16")),
    ("PNG", "RGB", {"dpi": (72, 72)}),
    *(("BMP", mode, {}) for mode in ("RGB", "L", "1", "RGBA")),
    *(("GIF", mode, {}) for mode in ("RGB", "L", "1")),
    *((name, "RGB", {}) for name in ("WEBP", "TIFF", "PPM", "TGA", "JPEG2000", "AVIF", "ICO")),
]


def specimens(seed=0, rounds=4):
    """Each image, and whether it was harmed."""
    generator = random.Random(seed)
    for image_format, mode, options in VARIETIES * rounds:
        size = generator.randint(17, 90), generator.randint(17, 90)
        picture = noise(generator.randrange(1000), size).filter(ImageFilter.GaussianBlur(1))
        data = save(picture.convert("L" if mode == "I;16" else mode).convert(mode), image_format, **options)
        yield data, False
        yield data + b"trailing bytes", False
        if image_format == "JPEG":
            yield with_stray_bytes(data), False
            yield data[:-2] + b"\0\0", True
            yield data[: generator.randrange(len(data))] + b"\xff\xd9", True
        for cut in (1, 2, 12, len(data) // 2, generator.randrange(1, len(data))):
            yield data[:-cut], True
        for _ in range(6):
            start = generator.randrange(len(data))
            yield data[:start] + bytes([data[start] ^ 1 << generator.randrange(8)]) + data[start + 1 :], True
        start = generator.randrange(len(data))
        yield data[:start] + bytes(40) + data[start + 40 :], True
        yield data[:start] + data[start + 40 :], True


def test_no_miss_and_no_false_alarm(tmp_path):
    images = list(specimens())
    report = audit(write(tmp_path / "a.tfrecord", [{"image/encoded": data} for data, _ in images]))
    errors = {finding.record: finding for finding in report.findings if finding.severity == "error"}
    verdicts = [refusers(data) for data, _ in images]
    assert len(images) > 700 and 300 < sum(map(bool, verdicts)) < len(images) - 100
    for record, ((data, is_harmed), refusing) in enumerate(zip(images, verdicts, strict=True)):
        assert record in errors or not refusing, f"record {record}, {data[:12]}: {refusing} refuse it"
        if not is_harmed:
            named = {
                name
                for name in ("TensorFlow", "OpenCV", "Pillow")
                if record in errors and name in errors[record].message
            }
            assert (named, record in errors) == (refusing, bool(refusing)), f"record {record}, {data[:12]}"
