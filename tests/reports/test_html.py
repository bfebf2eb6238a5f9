import re

import pytest

from recordkit import audit
from tests.support.images import jpeg
from tests.support.running import SHAPES, TESTDATA, chromium
from tests.support.shards import TEXT, detection, write

HOSTILE = "\"><script>document.title='x'</script><img src=x>" + "w" * 100_000
# The page allows no script, so a frame around it does the measuring.
MEASURE = """<iframe style="width: {width}px; border: 0" src="page.html" onload="
    const page = this.contentDocument, images = [...page.images];
    document.body.textContent = ['measured', page.documentElement.scrollWidth <= {width}, images.length,
        images.every(image => image.naturalWidth > 0), page.scripts.length].join()"></iframe>"""


@pytest.mark.parametrize("width", [360, 1400])
def test_the_page_fits_and_its_pictures_load_in_chromium(tmp_path, width):
    hostile = write(
        tmp_path / "a.tfrecord",
        [detection(boxes=[(0.5, 0, 0.5, 1)], labels=[9], more={"image/filename": HOSTILE, TEXT: HOSTILE})],
        "GZIP",
    )
    audit([TESTDATA / "faulty", hostile], html=tmp_path / "page.html")
    (tmp_path / "frame.html").write_text(MEASURE.format(width=width))
    text = chromium(
        tmp_path / "profile", "--allow-file-access-from-files", "--dump-dom", (tmp_path / "frame.html").as_uri()
    )
    fits, images, are_loaded, scripts = re.search(r"measured,([\w,]+)", text)[1].split(",")
    assert (fits, are_loaded, scripts) == ("true", "true", "0") and int(images) > 12


def test_the_page_is_self_contained_and_shows_a_sources_offenders(tmp_path):
    audit(SHAPES, html=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert all(
        part in page
        for part in ('alt="007.jpg"', "Class counts", "Box sizes", "Boxes per image", "Image sizes", "triangle")
    )


def test_the_page_stays_small(tmp_path):
    boxes = [(0, 0, 1, 1), (0.5, 0, 0.4, 1), (0, 0, 2, 1), (0, 0, 0, 1), (0, 0, 1, 1)]
    records = [
        detection(n, boxes, [n // 3] * 5, jpeg(n, (360, 360)), {TEXT: [f"{n // 3}{HOSTILE[:2000]}"] * 5})
        for n in range(300)
    ]
    audit(write(tmp_path / "a.tfrecord", records), html=tmp_path / "page.html")
    assert 1e6 < (tmp_path / "page.html").stat().st_size < 10e6


def test_the_page_counts_classes_for_each_split_and_sets_copies_side_by_side(tmp_path):
    write(tmp_path / "data/train.record", [detection(n, more={TEXT: "cat"}) for n in range(3)])
    write(tmp_path / "data/val.record", [detection(9, labels=[2], image=jpeg(1), more={TEXT: "dog"})])
    audit(tmp_path / "data", html=tmp_path / "page.html", jobs=1)
    page = (tmp_path / "page.html").read_text("utf-8")
    rows = [re.findall(r"<t[hd][^>]*>([^<]+)", row) for row in re.findall(r"<tr.*?</tr>", page)]
    assert rows[:4] == [["train", "val"], ["All records", "3", "1"], ["cat", "100% ", "0% "], ["dog", "0% ", "100% "]]
    pair = re.search(r'(?s)<figure class="pair">.*?</figure>', page)[0]
    assert sorted(re.findall(r'<img alt="([^"]*)', pair)) == ["1.jpg", "9.jpg"]


def test_the_page_shows_the_profile_of_a_table(tmp_path):
    records = [{"ids": list(range(n + 2)), "<b>": "x" if n else None, "score": n + 0.5} for n in range(3)]
    audit(write(tmp_path / "a.tfrecord", records), html=tmp_path / "page.html", jobs=1)
    page = (tmp_path / "page.html").read_text("utf-8")
    rows = [re.findall(r"<t[hd][^>]*>([^<]+)", row) for row in re.findall(r"<tr.*?</tr>", page)]
    assert rows[1][:3] == ["&lt;b&gt;", "bytes", "2"] and rows[2][:4] == ["ids", "int64", "3", "2 to 4 values"]
    assert rows[3] == ["score", "float", "3", "1 value", "from 0.5 to 2.5"]
