"""The table of classes by itself, with no files."""

from collections import Counter

import pytest

from recordkit.classes.numbering import Numbering
from recordkit.classes.own import InputClasses
from recordkit.classes.relabel import LEFT_OUT
from recordkit.classes.table import ClassTable
from recordkit.core.errors import UsageError
from recordkit.layout.labelmap import LabelMap
from recordkit.sources.dataset import Category


def dataset(names, task="detection", points=()):
    first = int(task == "detection")
    categories = [Category(label, name, points) for label, name in enumerate(names, first)]
    own = InputClasses("-".join(names), task, first, categories, is_dataset=True)
    own.learn(Counter((category.id, category.name) for category in categories), {})
    return own


def numbered(*inputs, numbering=None, given=None, **options):
    table = ClassTable(inputs, inputs[0].task, **options)
    table.number(numbering or Numbering(inputs[0].first_label), given and LabelMap(given))
    return table


def outcome(table, own):
    return {name: new for (_, name), new in table.lookup(own, copies_payloads=False).classes.items() if name}


def test_inputs_are_joined_by_name_and_the_first_keeps_its_ids():
    one, other = dataset(["cat", "dog"]), dataset(["dog", "fox"])
    table = numbered(one, other)
    assert table.stored.names == {1: "cat", 2: "dog", 3: "fox"}
    assert outcome(table, other) == {"dog": (2, "dog"), "fox": (3, "fox")}


def test_a_format_that_counts_from_zero_lowers_every_id():
    assert numbered(dataset(["cat", "dog"]), numbering=Numbering(0)).stored.names == {0: "cat", 1: "dog"}


def test_the_classes_in_the_output_keep_their_ids():
    own = dataset(["cat", "dog"])
    table = numbered(own, numbering=Numbering(1, LabelMap({1: "dog", 2: "fox"})))
    assert table.stored.names == {1: "dog", 2: "fox", 3: "cat"}
    assert outcome(table, own) == {"cat": (3, "cat"), "dog": (1, "dog")}


def test_a_class_that_a_given_map_lacks_is_a_fault():
    own = dataset(["cat", "dog"])
    found = outcome(numbered(own, given={7: "dog"}), own)
    assert found["dog"] == (7, "dog") and found["cat"].rule == "label-unknown"


def test_a_given_map_must_agree_with_the_output():
    with pytest.raises(UsageError, match="contradicts out"):
        numbered(dataset(["cat"]), numbering=Numbering(1, LabelMap({1: "dog"}), "out"), given={1: "cat"})


def test_a_rename_joins_two_classes():
    own = dataset(["cat", "kitten"])
    assert set(outcome(numbered(own, renames={"kitten": "cat"}), own).values()) == {(1, "cat")}


def test_gaps_close_only_when_that_is_asked():
    own = dataset(["cat", "dog"])
    table = ClassTable([own], "detection")
    table.named(["cat"], "--exclude-classes").pop().is_kept = False
    table.number(Numbering(1))
    assert outcome(table, own) == {"cat": (None, LEFT_OUT), "dog": (2, "dog")}
    table.close_gaps()
    table.number(Numbering(1))
    assert outcome(table, own)["dog"] == (1, "dog")


def test_keypoints_are_matched_by_name_or_refused():
    one, swapped, other = (dataset(["face"], points=points) for points in (("l", "r"), ("r", "l"), ("l", "nose")))
    holding = Numbering(1, holds_keypoints=True)
    assert numbered(one, swapped, numbering=holding).lookup(swapped, False).points[1, "face"] == [1, 0]
    with pytest.raises(UsageError, match="keypoints"):
        numbered(one, other, numbering=holding).lookup(other, False)
