"""A decoder that kills its process."""

import ctypes
import faulthandler

import pytest
import simplejpeg

from recordkit import RecordkitError, audit, coco2tfrecord
from recordkit.storage import remote
from tests.support.images import jpeg
from tests.support.shards import sound, write
from tests.support.sources import Coco


def test_a_crash_names_the_record(tmp_path, out, monkeypatch):
    deadly, decode = jpeg(103), simplejpeg.decode_jpeg

    def crash_on_one_image(data, *arguments, **options):
        if data == deadly:
            faulthandler.disable()
            ctypes.string_at(0)
        return decode(data, *arguments, **options)

    monkeypatch.setattr(simplejpeg, "decode_jpeg", crash_on_one_image)
    monkeypatch.setattr(remote, "has_threads", bool)  # So that workers are forked, and inherit this decoder.
    with pytest.raises(RecordkitError, match=r"a\.tfrecord, record 3, offset \d+, 103\.jpg.*SIGSEGV"):
        audit(write(tmp_path / "a.tfrecord", sound()))
    with pytest.raises(RecordkitError, match=r"deadly\.jpg.*SIGSEGV"):
        coco2tfrecord(Coco(tmp_path / "in").add("deadly.jpg", deadly).save(), out)
