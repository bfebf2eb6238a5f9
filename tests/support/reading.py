"""Reading a dataset as the commands do, without its images."""

from recordkit.parallel import Runner
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.gathering import gather
from tests.support.images import jpeg
from tests.support.sources import put


def read(path, **options):
    with Runner(1) as runner:
        return gather(path, runner, ReadOptions(**options))


def dataset(path, **options):
    (only,) = read(path, **options).datasets
    return only


def photos(folder, *names):
    for seed, name in enumerate(names):
        put(folder / name, jpeg(seed))
    return folder


def boxes(found, split="train"):
    """The class and the box of each object, by the image's name."""
    return {sample.name: [(thing.name, thing.box) for thing in sample.objects] for sample in found.splits[split]}


def messages(found):
    samples = [sample for members in found.splits.values() for sample in members]
    defects = [defect for _, defect in found.defects] + [defect for sample in samples for defect in sample.defects]
    return [defect.message for defect in defects]
