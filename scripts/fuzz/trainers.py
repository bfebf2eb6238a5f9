"""Fuzz targets for the trainers' configs, and for label maps and COCO files as trainers read them."""

import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path

from recordkit.core.errors import RecordkitError
from recordkit.core.sample import Location
from recordkit.layout import labelmap_strict
from recordkit.parallel import Runner
from recordkit.rules.config import garden, odapi
from recordkit.rules.config.base import TrainerConfig
from recordkit.rules.config.facts import Facts
from recordkit.sources.coco import reader
from recordkit.sources.dataset import ReadOptions
from scripts.fuzz.mutations import in_json, in_text
from scripts.fuzz.target import Target


def _compare(parse: Callable[[str, str], TrainerConfig], data: bytes) -> None:
    if b"/" in data or b"\\" in data or b":" * 2 in data:
        return  # It could name any file of this machine, or a URL.
    with tempfile.TemporaryDirectory() as folder:
        try:
            config = parse(data.decode(), f"{folder}/config")
        except ValueError:
            return
        facts = Facts(3, tasks={"detection"}, classes={(1, "a")}, most_boxes=2, fullest=Location("a"))
        config.may_go_online = False
        mismatches = list(config.model_mismatches(facts))
        for feed in config.feeds:
            mismatches += [*config.path_mismatches(feed, facts), *config.feed_mismatches(feed, facts)]
        assert all(map(str, mismatches))


def pipeline_config(data: bytes) -> None:
    _compare(odapi.parse, data)


def experiment_yaml(data: bytes) -> None:
    _compare(garden.parse, data)


def strict_label_map(data: bytes) -> None:
    list(labelmap_strict.problems(data))


def strict_coco(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(RecordkitError):
        Path(folder, "a.json").write_bytes(data)
        dataset = reader.read(f"{folder}/a.json", ReadOptions(images=folder), Runner(1))
        assert dataset.tolerated is not None
        list(dataset.tolerated(True))


def targets() -> list[Target]:
    seeds: dict[Callable[[bytes], None], list[bytes]] = {
        pipeline_config: [
            b"model { ssd { num_classes: 1 x: [1, 2] } } eval_config { batch_size: 2 } eval_input_reader { "
            b'mask_type: PNG_MASKS num_keypoints: 2 tf_record_input_reader { input_path: "a" } }'
        ],
        experiment_yaml: [
            b"task:\n  model: {num_classes: 1}\n  validation_data: {input_path: a, global_batch_size: 1, "
            b"decoder: {type: label_map_decoder}}\ntrainer: {validation_steps: 1}\n"
        ],
        strict_label_map: [b"item { id: 1 name: 'a' frequency: RARE keypoints { id: 0 label: 'b' } }"],
        strict_coco: [
            b'{"images":[{"id":1,"file_name":"a.jpg","width":5,"height":4}],"categories":[{"id":1,"name":"a"}],'
            b'"annotations":[{"id":1,"image_id":1,"category_id":1,"bbox":[1,2,80,80],"area":3,"iscrowd":0,'
            b'"segmentation":[[1,1,9,1,9,9]]},{"id":"2","image_id":1,"category_id":1,"bbox":[1,2,80,80],"area":3,'
            b'"segmentation":{"size":[4,5],"counts":"5220003"}}]}'
        ],
    }
    return [Target(run, inputs, in_json if run is strict_coco else in_text) for run, inputs in seeds.items()]
