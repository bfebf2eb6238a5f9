"""Other people's data, if RECORDKIT_CORPUS names it: it opens, and the command that the page shows applies a mark."""

import json
import shlex

import pytest

from tests.support.running import cli
from tests.support.viewing import get, mark, request

SETS = [
    *("coco/via_dogs", "cvat/datumaro_project", "labelme/instances", "labelme/embedded", "voc/dooble_faults"),
    *("segmentation/datumaro_pairs", "yolo/labelstudio", "tfds/bridge", "recordio/gluoncv_det_val"),
    *("tfrecord/deeplab_pqr", "tfrecord/magenta_notes", "tfrecord/raw_img", "tfrecord/slim_ssd"),
]


@pytest.mark.parametrize("name", SETS)
def test_it_opens_and_takes_a_mark(name, corpus, view):
    viewer = view(corpus / name, fast=True)
    url, state = viewer.url, get(viewer.url, "state")
    item = get(url, "items", unit="objects" if state["objects"] else "records", length=1)["items"][0]
    assert get(url, "record", row=item["row"])["address"] in item["address"] and get(url, "counts")["splits"]
    assert request(url, f"picture?row={item['row']}")[0] == (422 if state["columns"] else 200)
    mark(url, [[item["row"], item["box"]]])
    report = json.loads(cli(*shlex.split(viewer.command)[1:], "--fast", "--jobs", 1, "--format", "json").stdout)
    assert sum(report["marks"].values()) == 1
