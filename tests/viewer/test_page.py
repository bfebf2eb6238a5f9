"""The page in a real browser, used with the keys and the mouse."""

import json

import numpy as np
import psutil
from playwright.sync_api import expect

from recordkit.tfds import DatasetWriter
from tests.support import shards
from tests.support.images import jpeg
from tests.support.running import TESTDATA
from tests.support.sources import Coco
from tests.support.viewing import finished, press, served

FAULTY = TESTDATA / "faulty"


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
    assert {mark["address"].split("#")[1]: mark.get("class") for mark in saved} == {"0": None, "1": None, "2:0": "disc"}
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


def test_keys_wait_for_a_record_whose_request_a_refresh_has_replaced(view, visit, tmp_path):
    page, other = visit(url := view(FAULTY).url), visit(url)
    page.bring_to_front()
    page.route("**/record?*", lambda route: None, times=1)  # The first request is never answered.
    with page.expect_request("**/record?*"):
        press(page, "Enter", "ArrowDown", "x")
    press(other, "End", "x")  # A mark in another tab makes this one ask for its record again.
    expect(page.locator("#show-marks")).to_have_text("Apply 2 marks…")
    saved = json.loads((tmp_path / "recordkit-marks.json").read_text())["marks"]
    assert "0:0" in {mark["address"].split("#")[1] for mark in saved}
