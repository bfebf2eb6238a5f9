"""Filters, sorts and counts, held against plain Python over the planted truth."""

import http.client
import io
import json
import math
import pickle
import random
import threading
from collections import Counter
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

import recordkit
from recordkit.tfds import DatasetWriter
from recordkit.viewer import tiles
from tests.support import packs, shards
from tests.support.episodes import write_episodes
from tests.support.images import jpeg, pixels, save
from tests.support.running import TESTDATA
from tests.support.sources import Coco, put
from tests.support.viewing import get, ids, mark, request


def test_the_splits_of_a_tfds_folder_have_the_names_that_it_states(view, tmp_path):
    write_episodes(tmp_path / "robot", 2)
    assert len(ids(view("robot").url, split="test")) == 2


@pytest.mark.parametrize("form", ["coco", "shards", "shards in the cache"])
def test_filters_sorts_and_counts(form, view, tmp_path):
    draw, truth = random.Random(0), []
    for split, count in (("train", 250), ("val", 30)):
        coco, records = Coco(tmp_path / "data", 0), []
        for number in range(len(truth), len(truth) + count):
            objects = [(draw.choice([1, 2]), draw.choice([2, 6, 12, 24])) for _ in range(draw.randrange(4))]
            truth.append((split, objects))
            if form == "coco":
                coco.add(f"{number}.jpg", jpeg(number), boxes=[[8, 12, side, side] for _, side in objects])
                for entry, (label, _) in zip(coco.annotations[::-1], objects[::-1], strict=False):
                    entry["category_id"] = label
            boxes = [(0.125, 0.25, 0.125 + side / 64, 0.25 + side / 48) for _, side in objects]
            names = {shards.TEXT: [["cat", "dog"][label - 1] for label, _ in objects] or None}
            records.append(shards.detection(number, boxes, [label for label, _ in objects], more=names))
        coco.save(f"{split}.json") if form == "coco" else shards.write(tmp_path / f"data/{split}.tfrecord", records)
    url = [view("data", fast=True).url for _ in range(1 + form.endswith("cache"))][-1]
    things = {(row, box): thing for row, (_, own) in enumerate(truth) for box, thing in enumerate(own)}

    def rows(test):
        return [(row, None) for row, (split, objects) in enumerate(truth) if test(row, split, objects)]

    assert ids(url, split="val", name="7.JP") == rows(lambda row, split, _: split == "val" and row % 10 == 7)
    assert ids(url, rule="no-boxes") == ids(url, count="0") == rows(lambda row, split, objects: not objects)
    assert ids(url, box="4-7", **{"class": "dog"}) == rows(lambda row, split, objects: (2, 6) in objects)
    assert ids(url, **{"class": "cow"}) == ids(url, box="nonsense") == ids(url, name="x" * 9999) == []
    cats = [one for one in things if things[one][0] == 1]
    assert ids(url, unit="objects", sort="-box", **{"class": "cat"}) == sorted(cats, key=lambda one: -things[one][1])
    smallest = {row: min((side for _, side in own), default=math.inf) for row, (_, own) in enumerate(truth)}
    assert [row for row, _ in ids(url, sort="box")] == sorted(smallest, key=smallest.get)
    assert [row for row, _ in ids(url, sort="-count")] == sorted(smallest, key=lambda row: -len(truth[row][1]))
    shuffled = ids(url, sort="random", seed=1)
    assert sorted(shuffled) == ids(url) != shuffled != ids(url, sort="random", seed=2)

    mark(url, [cats[0], [279, None]])
    assert ids(url, unit="objects", mark="any") == [cats[0], *(one for one in things if one[0] == 279)]
    counts = get(url, "counts", split="val", **{"class": "cat"})
    images = Counter((split, label) for split, objects in truth for label in {label for label, _ in objects})
    assert dict(counts["splits"]) == {"train": images["train", 1], "val": images["val", 1]}
    assert dict(counts["classes"]) == {"cat": [0, images["val", 1]], "dog": [0, images["val", 2]]}
    sides = Counter(things[one][1] for one in cats if truth[one[0]][0] == "val")
    assert counts["plots"][0]["counts"][:4] == [[0, sides[side]] for side in (2, 6, 12, 24)]

    item = get(url, "items", unit="objects", start=len(things) - 1, length=1)["items"][0]
    for text in (item["address"], item["name"]):
        assert get(url, "find", text=text)["position"] == item["row"]
    assert get(url, "find", text=item["address"], unit="objects")["position"] == len(things) - 1


def test_findings_lie_on_their_records_and_copies_know_each_other(view, tmp_path):
    records = [shards.detection(seed, image=jpeg(seed % 3 and seed)) for seed in range(7)]
    path = shards.write(tmp_path / "a.tfrecord", [*records, shards.detection(9, [(0, 0, 1, 1), (0.6, 0.2, 0.5, 0.6)])])
    data = bytearray(path.read_bytes())
    data[data.index(jpeg(1)) + 99] ^= 1
    path.write_bytes(data)
    url = view(path).url
    assert [[other["row"] for other in get(url, "record", row=row)["others"]] for row in (0, 3, 2)] == [
        [3, 6],
        [0, 6],
        [],
    ]
    assert ids(url, unit="objects", rule="box-inverted") == [(7, 1)]
    damaged = get(url, "record", row=1)
    assert "checksum" in damaged["damage"] and [found["rule"] for found in damaged["findings"]] == ["corrupt-record"]
    path.write_bytes(data[:-1])
    assert b"changed" in request(url, "marks", "POST", '{"items": [[0, null]], "action": "leave out"}')[1]


def test_a_crop_shows_its_object_in_an_image_that_is_turned(view, tmp_path):
    upright = Image.new("RGB", (400, 800), "blue")
    upright.paste("red", (300, 100, 380, 180))
    stored = save(upright.transpose(Image.Transpose.ROTATE_90), orientation=6)
    url = view(Coco(tmp_path, 0).add("a.jpg", stored, (400, 800), boxes=[[300, 100, 80, 80]]).save()).url
    whole, crop = (pixels(get(url, "picture", side=100, masks=False, **more)) for more in ({}, {"object": 0}))
    assert whole.shape[:2] == (100, 50) and crop.shape[:2] == (100, 100)
    assert (crop[14:86, 14:86, 0] > 200).all() and (crop[:6, :, 2] > 200).all()
    assert (pixels(get(url, "picture", side=100)) != whole)[:6, :6].any()  # The mask lies there.


def test_the_first_screen_has_the_keys_of_an_index_in_any_order(view, tmp_path, monkeypatch):
    monkeypatch.setattr("recordkit.containers.index_text._CHUNK", 20)
    monkeypatch.setattr("recordkit.viewer.session.Session.start", lambda session: setattr(session, "stage", "done"))
    path = packs.write(tmp_path, [(50 + key, 1, jpeg(key)) for key in range(9)])
    put(tmp_path / "train.idx", "".join(reversed((tmp_path / "train.idx").read_text().splitlines(keepends=True))))
    items = get(view(path).url, "items", length=9)["items"]
    assert [item["address"] for item in items] == [f"{path}#{50 + key}" for key in range(9)]


def test_pairs_stay_pairs(view, tmp_path):
    path = put(tmp_path / "lfw.bin", pickle.dumps(([jpeg(seed) for seed in range(8)], [True, False, False, True])))
    url = view(path).url
    assert ids(url, name="pair 2, second") == [(4, None), (5, None)]
    assert "take no marks" in mark(url, [[0, None]], status=400)
    page = get(url, "items", sort="random", length=8)
    assert page["are_pairs"] and [item["row"] % 2 for item in page["items"]] == [0, 1] * 4
    assert [get(url, "record", row=row)["others"][0]["pair"] for row in (0, 2, 3)] == [
        "one person",
        "two people",
        "pair 1",
    ]


@pytest.mark.parametrize("is_described", [True, False])
def test_an_episode_has_frames_and_plots(is_described, view, tmp_path):
    frames, actions = [np.full((16, 16, 3), 60 * step, np.uint8) for step in range(4)], np.arange(8.0).reshape(4, 2)
    with DatasetWriter(tmp_path / "robot", "robot") as writer:
        writer.write({"steps": [{"image": f, "action": a.astype("f")} for f, a in zip(frames, actions, strict=True)]})
    if not is_described:
        (tmp_path / "robot/features.json").unlink()
    url = view("robot").url
    episode = get(url, "record", row=0)["episode"]
    assert episode["cameras"] == {"steps/image": 4}
    assert episode["plots"] == ({"steps/action": actions.T.tolist()} if is_described else {})
    frame = Image.open(io.BytesIO(get(url, "picture", camera="steps/image", step=2)))
    assert np.allclose(frame, 120, atol=2)


def test_a_baseline_leaves_only_new_findings(view, tmp_path):
    put(tmp_path / "old.json", json.dumps(recordkit.audit(TESTDATA / "faulty", ignore="no-boxes", jobs=1).to_dict()))
    counts = get(view(TESTDATA / "faulty", baseline="old.json").url, "counts")
    assert dict(counts["rule"]) == {"any": 1, "no-boxes": 1, "none": 23}


def test_pictures_that_nobody_waits_for_any_more_are_not_drawn(view, monkeypatch):
    url, drawn, may_end = view(TESTDATA / "faulty").url, [], threading.Event()
    monkeypatch.setattr(
        tiles, "picture", lambda shown, *_: (drawn.append(shown.place.record), may_end.wait(60), b"")[2]
    )
    connections = [http.client.HTTPConnection(urlsplit(url).netloc) for _ in range(9)]
    for row, connection in enumerate(connections):
        connection.request("GET", f"{urlsplit(url).path}picture?row={row}")
        get(url, "state")  # So the server has seen the request before it.
    for connection in connections[:-1]:
        connection.close()
    get(url, "state")
    may_end.set()
    assert connections[-1].getresponse().status == 200 and sorted(drawn) == [0, 1, 2, 8]
