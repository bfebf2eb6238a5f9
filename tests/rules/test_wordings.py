"""A report speaks of the data at hand."""

import pytest

from recordkit.rules.catalog import RULES, rule_named
from recordkit.rules.trainers.catalog import TRAINERS
from recordkit.schemas.catalog import SCHEMAS
from recordkit.sources.catalog import SOURCES


def test_every_wording_is_for_a_kind_that_exists():
    kinds = {thing.name for thing in (*TRAINERS, *SCHEMAS, *SOURCES)} | {schema.task for schema in SCHEMAS}
    assert {kind for rule in RULES for kind in rule.wordings} <= kinds | {"source", "tfrecord", "recordio", "parquet"}


@pytest.mark.parametrize("kinds", [("recordio", "classification"), ("tfrecord", "segmentation")])
def test_nobody_without_boxes_is_told_of_boxes(kinds):
    for rule in RULES:
        if rule.family in ("files", "features", "images", "labels", "dataset") and not rule.needs:
            assert "box" not in " ".join(rule.worded_for(kinds)).lower(), rule.name


def test_what_a_wording_leaves_out_keeps_the_usual_text():
    rule = rule_named("box-inverted")
    symptom, fix = rule.worded_for(["yolo", "source", "detection"])
    assert "Ultralytics" in symptom and fix == rule.fix
