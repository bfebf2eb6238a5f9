from recordkit import convert
from tests.support.running import SHAPES


def test_a_pack_says_that_it_has_no_place_for_polygons(out):
    assert any("no outline" in note for note in convert(SHAPES, out / "train.rec", jobs=1, fast=True).notes)
