"""Thousands of records, and a bucket."""

import random
import shlex
import threading

import fsspec
import pytest
from PIL import Image
from playwright.sync_api import expect

import recordkit
from recordkit.viewer import session
from tests.support import packs, shards
from tests.support.images import save
from tests.support.running import TESTDATA, cli
from tests.support.servers import S3Server
from tests.support.viewing import get, ids, mark, press


def bar(page, key):
    return page.locator(f'[data-key="{key}"]')


# The colour in the middle of each tile's picture, once all of them have come.
COLORS = """() => {
    const tiles = [...document.querySelectorAll(".tile")], canvas = new OffscreenCanvas(1, 1).getContext("2d");
    return tiles.every((tile) => tile.querySelector(".loaded")) && tiles.map((tile) => {
        const image = tile.querySelector("img");
        canvas.drawImage(image, image.naturalWidth / 2, image.naturalHeight / 2, 1, 1, 0, 0, 1, 1);
        return [tile.id, ...canvas.getImageData(0, 0, 1, 1).data];
    });
}"""


def test_planted_faults_are_found_marked_and_removed(view, visit, tmp_path):
    """Cherries are red and plums blue. Some plums are labelled as cherries, and some images have a speck of a box."""
    draw, true, planted = random.Random(0), [], []
    wrong, stray = set(draw.sample(range(1, 3000, 50), 7)), set(draw.sample(range(3000), 40))
    for number in range(3000):
        image, label = Image.new("RGB", (64, 48), (number % 55, 128, number // 55)), 1 + bool(number % 50)
        image.paste(["red", "blue"][label - 1], (16, 12, 48, 36))
        box, data = (0.25, 0.25, 0.75, 0.75), save(image, comment=str(number))
        true.append(shards.detection(number, [box], [label], data))
        boxes, labels = [box], [1 if number in wrong else label]
        specks = [(0.5, 0.5, 0.53, 0.53)] * (number in stray)
        planted.append(shards.detection(number, specks + boxes, [2] * len(specks) + labels, data))
    shards.write(tmp_path / "fruit/train.tfrecord", planted)
    (tmp_path / "fruit/label_map.pbtxt").write_text('item { id: 1 name: "cherry" } item { id: 2 name: "plum" }')

    page = visit(view("fruit", fast=True).url)
    page.get_by_role("button", name="Objects", exact=True).click()
    expect(page.locator("#total")).to_have_text("3,040 objects")
    bar(page, "box=0-3").click()
    expect(page.locator("#total")).to_have_text("40 of 3,040 objects")
    press(page, "Control+a", "x")
    expect(page.locator("#show-marks")).to_have_text("Apply 40 marks…")
    page.locator(".chip").click()
    bar(page, "class=cherry").click()
    expect(page.locator("#total")).to_have_text("67 of 3,040 objects")
    blue = set()
    for row in range(0, 67, 15):
        page.locator("#grid").evaluate("(grid, top) => grid.scrollTo(0, top)", row * 33)
        expect(page.locator(f"#tile-{min(66, row + 14)} .loaded")).to_be_attached()
        for tile in {
            tile for tile, red, _, more, _ in page.wait_for_function(COLORS).json_value() if more > red
        } - blue:
            page.locator(f"#{tile}").click(modifiers=["Control"])
            blue.add(tile)
            expect(page.locator("#selected")).to_have_text(f"{len(blue)} selected")
    page.get_by_role("button", name="Change class C").click()
    page.get_by_role("combobox", name="New class").fill("pl")
    press(page, "Enter")
    page.get_by_role("button", name="Apply 47 marks").click()
    expect(page.locator("#command")).to_contain_text("recordkit")
    cli(*shlex.split(page.locator("#command").inner_text())[1:], "--jobs", 1)

    written = shards.payloads(tmp_path / "reviewed/train.tfrecord")
    assert list(map(shards.parsed, written)) == [shards.parsed(shards.example(record)) for record in true]
    before = shards.payloads(tmp_path / "fruit/train.tfrecord")
    assert {number for number in range(3000) if written[number] != before[number]} == wrong | stray


def test_it_shows_the_first_records_before_the_index_and_scrolls_past_the_browsers_limit(visit, tmp_path, monkeypatch):
    may_index, build = threading.Event(), session.saved_index
    monkeypatch.setattr(session, "saved_index", lambda *arguments: may_index.wait(60) and build(*arguments))
    image, count = save(Image.new("L", (5, 7)), "PNG"), 60_000
    path = packs.write(tmp_path, [(key, key // 50, image) for key in range(count)])
    with recordkit.view(path, marks=tmp_path / "marks.json", jobs=1, select="files") as viewer:
        page = visit(viewer.url + "?side=480")  # One tile in a row, each over 1,000 px high.
        expect(page.locator("#tile-0 .loaded")).to_be_visible()
        expect(page.locator("#summary")).to_contain_text("records so far")
        may_index.set()
        expect(page.locator("#total")).to_have_text("60,000 records")
        page.locator("#grid").evaluate("(grid) => grid.scrollTo(0, grid.scrollHeight)")
        expect(page.get_by_alt_text(f"{path}#{count - 1}")).to_be_in_viewport()
        page.locator("#go").fill(f"{path}#31234")
        press(page, "Enter")
        tile = page.locator("#tile-31234")
        expect(tile.locator("img")).to_be_in_viewport()
        top = tile.bounding_box()["y"]
        page.mouse.move(600, 300)
        page.mouse.wheel(0, 100)
        page.wait_for_function(
            "(top) => document.getElementById('tile-31234').getBoundingClientRect().y < top", arg=top
        )
        assert tile.bounding_box()["y"] == pytest.approx(top - 100, abs=2) and page.locator(".tile").count() < 6
        page.wait_for_url("**at=31234*")
        page.reload()
        expect(tile.locator("img")).to_be_in_viewport()


def test_a_bucket_is_viewed_where_it_lies(view, monkeypatch):
    server = S3Server()
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": server.url, "skip_instance_cache": True})
    try:
        bucket = fsspec.filesystem("s3")
        bucket.mkdir("viewed")
        bucket.put(f"{TESTDATA}/faulty/", "viewed/faulty", recursive=True)
        local, remote = view(TESTDATA / "faulty").url, view("s3://viewed/faulty", jobs=2).url
        assert ids(remote, rule="any") == ids(local, rule="any") != []
        assert get(remote, "items", start=20, length=4)["items"][0]["address"].startswith("s3://viewed/faulty/train")
        assert get(remote, "picture", row=19) == get(local, "picture", row=19)
        mark(remote, [[0, None]])
    finally:
        server.stop()
