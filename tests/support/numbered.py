"""Small datasets in which each record's class is its number, so that a test can tell which records it was given."""

from recordkit.tfrecord import RecordWriter, serialize_example
from tests.support import packs
from tests.support.images import jpeg


def write_shard(path, records):
    """Unlike `tests.support.shards`, this does not import TensorFlow, which not every test environment has."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with RecordWriter(path) as writer:
        for record in records:
            writer.write(serialize_example(record))
    return path


def numbered_shards(folder, count, name="train"):
    image = jpeg()
    for shard, numbers in enumerate([range(count // 3), range(count // 3, count)]):
        records = ({"image/encoded": image, "image/class/label": number} for number in numbers)
        write_shard(folder / f"{name}-0000{shard}-of-00002", records)
    return folder


def numbered_pack(folder, count):
    image = jpeg()
    return packs.write(folder, [(number, number, image) for number in range(count)])
