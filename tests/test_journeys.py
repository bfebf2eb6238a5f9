"""Four everyday jobs from start to end, each judged by the program that takes the result."""

import json
import math
import pickle
import shutil
from collections import Counter
from io import BytesIO

import keras
import numpy as np
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import recordkit
from recordkit import BatchLoader, MXRecordDataset, VerificationPairs, audit, convert, info, repair
from tests.support import packs
from tests.support.images import jpeg, noise, save
from tests.support.shards import parsed, payloads, write
from tests.support.sources import Coco, put


def test_a_roboflow_zip_trains_keras_on_three_of_its_classes(tmp_path, out):
    names = ["animals", "ant", "bee", "cat", "dog"]  # Roboflow's category 0 is the project, and has no boxes.
    for start, split in [(0, "train"), (100, "valid")]:
        coco = Coco(tmp_path / "export" / split, 0, list(enumerate(names)))
        for number in range(8):
            label = 1 + number % 4
            coco.add(f"{names[label]}{start + number}_jpg.rf.0f.jpg", image=False, category_id=label)
            put(coco.folder / coco.images[-1]["file_name"], jpeg(start + number))
        coco.save("_annotations.coco.json")
    export = shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export")

    convert(export, out, classes="dog,ant,cat", task="classification", jobs=1)

    assert (out / "labels.txt").read_text() == "0:ant\n1:cat\n2:dog\n"
    for record in map(parsed, payloads(out)):
        assert record["image/class/label"] == [[b"ant", b"cat", b"dog"].index(record["image/filename"][0][:3])]
    train, val = (recordkit.tensorflow.load(out, split=split, size=8, batch_size=6) for split in ("train", "val"))
    assert [Counter(labels.numpy().tolist()) for _, labels in val] == [{0: 2, 1: 2, 2: 2}]
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Rescaling(1 / 255), keras.layers.Flatten(), keras.layers.Dense(3)])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), run_eagerly=True)
    losses = model.fit(train, epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


def test_inherited_shards_with_a_nan_become_clean_splits(tmp_path, out):
    rows = [{"uid": number, "vector": [number / 7, 1.0], "price": float(number)} for number in range(52)]
    rows[17]["price"], rows[40]["vector"] = math.nan, [1.0]
    write(tmp_path / "in/part-00000.tfrecords", rows[:30])
    write(tmp_path / "in/part-00001.tfrecords", rows[30:])
    assert audit(tmp_path / "in", jobs=1).counts == {"value-not-finite": 1, "odd-length": 1}

    info(tmp_path / "in", save_spec=tmp_path / "spec.json", jobs=1)
    repair(tmp_path / "in", tmp_path / "clean", spec=tmp_path / "spec.json", jobs=1)
    convert(tmp_path / "clean", out, val_fraction=0.1, jobs=1)

    train, val = ([parsed(row)["uid"][0] for row in payloads(out.glob(f"{name}-*"))] for name in ("train", "val"))
    assert (len(train), len(val)) == (45, 5) and {*train, *val} == set(range(52)) - {17, 40}
    assert not audit(out, spec=tmp_path / "spec.json", jobs=1).counts


def test_black_and_white_masks_become_a_coco_file_that_pycocotools_scores(tmp_path, out):
    small = np.zeros((24, 32), np.uint8)
    small[2:10, 4:12] = small[14:22, 16:30] = 255
    sharp = Image.fromarray(small).resize((64, 48), Image.Resampling.NEAREST)
    smoothed = Image.fromarray(small).resize((64, 48), Image.Resampling.BILINEAR)
    for seed, mask in enumerate([sharp, sharp.convert("1"), sharp.convert("RGB"), smoothed]):
        put(tmp_path / f"in/images/{seed}.jpg", jpeg(seed))
        put(tmp_path / f"in/masks/{seed}_mask.png", save(mask, "PNG"))

    report = convert(tmp_path / "in", out, to="coco", task="detection", rename="1=crack", jobs=1)

    assert any("black and white" in note for note in report.notes)
    assert not audit(out, trainer="pycocotools", jobs=1).counts
    coco = COCO(out / "train/annotations.json")
    assert [category["name"] for category in coco.cats.values()] == ["crack"]
    guesses = []
    for image in coco.imgs:
        drawn = sum(map(coco.annToMask, coco.imgToAnns[image]))
        assert np.array_equal(drawn, np.asarray(sharp) // 255)
        guesses += [
            {"image_id": image, "category_id": 1, "score": 1, "bbox": box} for box in ([8, 4, 16, 16], [32, 28, 28, 16])
        ]
    for kind in ("bbox", "segm"):
        scores = COCOeval(coco, coco.loadRes(json.loads(json.dumps(guesses))), kind)
        scores.evaluate()
        scores.accumulate()
        scores.summarize()
        assert scores.stats[0] == 1


def face(seed):
    return save(noise(seed, (6, 6)).resize((64, 64), Image.Resampling.BICUBIC), quality=95)


def test_a_face_pack_loses_its_leaks_and_small_identities_and_is_trained_and_verified(tmp_path, out):
    strangers = [face(seed) for seed in range(100, 111)]
    pairs = [strangers[index] for n in range(10) for index in (n, n, n, n + 1)]
    benchmark = put(tmp_path / "lfw.bin", pickle.dumps((pairs, [True, False] * 10)))
    saved_anew = save(Image.open(BytesIO(strangers[1])), quality=70)
    identities = [
        [face(0), face(1), face(2), strangers[0]],
        [face(3), face(4)],
        [face(5), face(6), strangers[2]],  # It is too small only once its leak is gone.
        [face(7), saved_anew, face(8), strangers[1], face(9)],
    ]
    records = [(label, image) for label, images in enumerate(identities) for image in images]
    pack = packs.write(tmp_path / "faces", [(key, *record) for key, record in enumerate(records)])

    def report_of(**options):
        report = audit([pack, benchmark], near_duplicates=True, jobs=1, **options)
        return put(tmp_path / "report.json", json.dumps(report.to_dict()))

    unchanged = convert(pack, tmp_path / "same/train.rec", exclude=report_of(), jobs=1)
    assert unchanged.written == 14 and any("--fail-on warning" in note for note in unchanged.notes)
    cleaning = {"exclude": report_of(fail_on="warning"), "min_per_class": 3, "renumber": True}
    convert(pack, out / "train.rec", layout="insightface", jobs=1, **cleaning)

    kept = {(label, image) for image, label in MXRecordDataset(out, decode="bytes")}
    assert kept == {(0, face(0)), (0, face(1)), (0, face(2)), (1, face(7)), (1, face(8)), (1, face(9))}
    assert not audit([out, benchmark], near_duplicates=True, jobs=1).counts
    faces = MXRecordDataset(out)
    torch.manual_seed(0)
    embed = torch.nn.Sequential(torch.nn.AvgPool2d(8), torch.nn.Flatten(), torch.nn.Linear(192, 32))
    model, loader, losses = (
        torch.nn.Sequential(embed, torch.nn.Linear(32, faces.num_classes)),
        BatchLoader(faces, 6),
        [],
    )
    for _ in range(3):
        for images, labels in loader:
            loss = torch.nn.functional.cross_entropy(model(images / 127.5 - 1), labels)
            steps = torch.autograd.grad(loss, list(model.parameters()))
            for weights, step in zip(model.parameters(), steps, strict=True):
                weights.data -= 0.1 * step
            losses.append(loss.item())
    assert losses[-1] < losses[0]
    verification = VerificationPairs(benchmark, decode="tensor")
    first, second, _ = next(iter(torch.utils.data.DataLoader(verification, batch_size=20)))
    assert verification.accuracy(embed(first / 127.5 - 1), embed(second / 127.5 - 1)).mean == 1
