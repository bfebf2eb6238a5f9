"""Over random faulty sets, what `repair` says is left is what an audit of its output finds."""

import random

import pytest

from recordkit import RecordkitError, audit, repair
from tests.support import packs
from tests.support.images import jpeg, noise, save
from tests.support.shards import TEXT, detection, write

BOXES = [(0.1, 0.2, 0.5, 0.6)] * 5 + [
    (0.2, 0.2, 0.7, 0.9),
    (0.9, 0, 0.1, 1),
    (0, 0, 1.5, 1),
    (0, 0, 2, 1),
    (8, 8, 40, 40),
]


def image(generator):
    seed = generator.randrange(25)
    odd = [
        jpeg(seed, mode="L"),
        jpeg(seed, mode="CMYK"),
        save(noise(seed), "TIFF"),
        jpeg(seed)[:1200] + b"\xff\xd9",
        b"",
    ]
    return generator.choice([jpeg(seed)] * 12 + odd)


def shards(folder, generator):
    def record():
        boxes = generator.choices(BOXES, k=generator.choice([0, 1, 1, 2, 3]))
        labels = generator.choices([0, 1, 1, 2, 2, 4], k=len(boxes))
        names = [generator.choice(["abcde"[label]] * 9 + ["z"]) for label in labels] or None
        more = {TEXT: names, "extra": generator.choice([1] * 9 + [0.5])}
        return detection(generator.randrange(40), boxes, labels, image(generator), more)

    for name in generator.sample(
        ["train-00000-of-00002", "train-00001-of-00002", "val.tfrecord"], generator.randint(1, 3)
    ):
        write(folder / name, [record() for _ in range(generator.randint(1, 8))])


def pack(folder, generator):
    records = generator.choice([packs.insightface(3, 3), packs.plain(generator.choices([0, 1, 3, 0.5], k=8))])
    packs.write(folder, [(key, label, image(generator) if body else body) for key, label, body in records])


@pytest.mark.parametrize(("lay", "rounds"), [(shards, 110), (pack, 40)])
def test_after_equals_an_audit_of_the_output(tmp_path, lay, rounds):
    left = set()
    for seed in range(rounds):
        generator, folder, out = random.Random(seed), tmp_path / f"in{seed}", tmp_path / f"out{seed}"
        lay(folder, generator)
        options = {flag: generator.random() < 0.3 for flag in ("drop_duplicates", "normalize_boxes", "keep_empty")}
        options |= {"shift_labels": generator.choice([0, 0, 1]), "max_loss": 100, "jobs": 1}
        try:
            dry = repair(folder, out, dry_run=True, **options)
        except RecordkitError as error:
            assert "nothing is left" in str(error)
            continue
        report = repair(folder, out, **options)
        assert report.details["after"] == dry.details["after"] == audit(out, jobs=1).counts, seed
        assert report.ok == dry.ok == audit(out, ignore=["no-boxes"] * options["keep_empty"], jobs=1).ok, seed
        left |= set(report.details["after"])
    assert len(left) >= 3
