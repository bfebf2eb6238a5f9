"""The page in a real browser, used with the keys and the mouse."""

import json
import random
import shlex
import threading

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

from recordkit.tfds import DatasetWriter
from recordkit.viewer import session
from tests.support import packs, shards
from tests.support.images import jpeg, save
from tests.support.running import TESTDATA, cli
from tests.support.sources import Coco
from tests.support.viewing import chromium, finished, served

FAULTY = TESTDATA / "faulty"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a URL in a new tab. No script may fail, and nothing may be fetched from elsewhere."""
    context, faults = browser.new_context(viewport={"width": 1000, "height": 640}), []

    def open_tab(url):
        page, root = context.new_page(), url.partition("?")[0]
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(root) or faults.append(request.url))
        page.goto(url)
        expect(page.locator("#total")).not_to_have_text("Opening…")
        return page

    yield open_tab
    context.close()
    assert not faults


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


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


def test_the_keyboard_alone_reviews_and_undoes_across_a_reload_and_two_tabs(view, visit, tmp_path):
    url = view(FAULTY).url
    page, other = visit(url), visit(url)
    page.bring_to_front()
    press(page, "?")
    expect(page.get_by_role("dialog", name="Keys")).to_contain_text("Leave out")
    press(page, "Escape", "ArrowRight", "Shift+ArrowRight", "x", "ArrowRight", "Enter", "ArrowDown", "c")
    page.keyboard.type("disc\n")  # Perhaps before the list of classes has opened.
    expect(page.locator("#facts")).to_contain_text("→ disc")
    expect(other.locator("#show-marks")).to_have_text("Apply 3 marks…")
    saved = json.loads((tmp_path / "recordkit-marks.json").read_text())["marks"]
    assert [(mark["address"].rpartition("#")[2], mark.get("class")) for mark in saved] == [
        *(("0", None), ("1", None), ("2:0", "disc"))
    ]
    page.reload()
    expect(page.locator("#record-title")).to_contain_text("tfrecord#2")
    press(page, "z", "ArrowLeft")
    expect(page.locator(".finding")).to_contain_text("has xmin > xmax")
    width = page.locator("#stage-area figure").bounding_box()["width"]
    press(page, "+")
    assert page.locator("#stage-area figure").bounding_box()["width"] > 1.5 * width
    press(page, "Escape")
    expect(page.locator(".tile.gone")).to_have_count(2)
    expect(other.locator("#show-marks")).to_have_text("Apply 2 marks…")
    press(page, "f", "Tab", "Tab", "Enter")
    expect(page.locator(".chip")).to_have_text("finding: box-inverted ✕")
    page.go_back()
    expect(page.locator("#total")).to_have_text("24 records")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000


def test_every_state_has_words(visit, tmp_path):
    path = shards.write(tmp_path / "a.tfrecord", [*shards.sound(2), shards.detection(image=jpeg()[:900])])
    path.write_bytes(path.read_bytes() + b"cut short")
    with served(path, "--jobs", 1, cwd=tmp_path) as (process, url):
        finished(url)
        page = visit(url)
        expect(page.locator("#tile-2")).to_contain_text("its image cannot be decoded")
        expect(page.locator("#tile-3")).to_contain_text("Damaged record")
        assert page.locator("#tile-0 img").get_attribute("alt") == f"{path}#0"
        page.locator("#show-report").click()
        expect(page.locator("#report-text")).to_contain_text("truncated-file")
        press(page, "Escape")
        psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (0, 0))
        page.locator("#tile-0").hover()
        page.locator("#tile-0 .leave").click()
        expect(page.locator("#toast")).to_contain_text("Not saved")
        expect(page.locator(".tile.gone")).to_have_count(0)
        page.locator("#name").fill("zebra")
        expect(page.locator("#empty")).to_contain_text("Nothing matches")
    expect(page.locator("#alarm")).to_contain_text("The server does not answer")


def test_it_shows_the_first_records_before_the_index_and_scrolls_past_the_browsers_limit(visit, tmp_path, monkeypatch):
    import recordkit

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


def test_text_from_the_data_stays_text(view, visit, tmp_path):
    markup = "<img src=x onerror=alert(1)><b id=planted>"
    coco = Coco(tmp_path / "coco", 2, [(1, markup), (2, "constructor")]).add(f"{markup}.jpg")
    page = visit(view(coco.save()).url)
    page.locator(".bar", has_text=markup).click()
    expect(page.locator(".chip")).to_contain_text(markup)
    page.locator("#tile-0").click()
    expect(page.locator("#facts")).to_contain_text(markup)
    table = visit(view(shards.write(tmp_path / "table.tfrecord", [{markup: markup, "constructor": 7}])).url)
    expect(table.locator("#columns")).to_contain_text(markup)
    expect(table.locator("#tile-0")).to_contain_text(f"{markup}7")
    assert not page.locator("#planted").count() and not table.locator("#planted").count()


def test_an_episode_plays(view, visit, tmp_path):
    steps = [
        {"image": np.full((8, 8, 3), 9 * n, np.uint8), "action": np.float32([n, -n]), "say": "go"} for n in range(9)
    ]
    with DatasetWriter(tmp_path / "robot", "robot") as writer:
        writer.write({"steps": steps})
    page = visit(view("robot").url)
    page.get_by_text("go, 9 steps").click()
    expect(page.locator(".player")).to_be_visible()
    press(page, ".", ".")
    expect(page.locator(".values")).to_have_text("2-2")
    with page.expect_request("**step=8*"):
        press(page, "Space")
