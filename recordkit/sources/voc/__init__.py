"""Pascal VOC: a VOCdevkit year, Annotations beside JPEGImages, or XML files beside their images."""

from __future__ import annotations

import functools
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping

from recordkit import storage
from recordkit.core.errors import MissingFileError
from recordkit.core.sample import Defect, Sample
from recordkit.core.text import plural, quoted
from recordkit.parallel import Runner
from recordkit.sources.dataset import Category, Dataset, ReadOptions, new_sample, unannotated
from recordkit.sources.finder import ImageFinder, image_stems, is_image_name, parts_of
from recordkit.sources.image_folders import advice_on_images
from recordkit.sources.listings import files_in
from recordkit.sources.parts import map_each
from recordkit.sources.source import Source, start_of
from recordkit.sources.voc import voc_xml
from recordkit.sources.voc.image_sets import into_splits
from recordkit.sources.voc.layout import dataset_roots, find_root, folder_with_images, identity_among, image_finder

_VOC_TAG = re.compile(rb"(?i)<(\w+:)?(annotation|bndbox)[\s>/]")


class Voc(Source):
    name = "voc"
    title = "VOC"
    has_outlines = True
    converter = "voc2tfrecord"
    notices = frozenset(
        {"annotation-unreadable", "annotation-missing", "annotation-misnamed", "annotation-nonstandard"}
        | {"split-missing"}
    )

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        """An XML file counts if it starts like an annotation, or is named after an image and so is a damaged one."""
        documents = files.ending_in(".xml")
        stems = image_stems(files) if documents else set()
        if not any(storage.stem(name) in stems or _VOC_TAG.search(start_of(file)) for name, file in documents.items()):
            return []
        return [storage.join(folder, root) for root in dataset_roots(files) or [""]]

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        root, files = find_root(path)
        xml_names = list(files.ending_in(".xml"))
        if not xml_names:
            raise MissingFileError(f"{path}: no XML annotation is there")
        identity = identity_among(xml_names, filter(is_image_name, {} if options.images else files))
        annotated = set(map(identity, xml_names))
        finder = image_finder(root, files, annotated, identity, options.images)
        paths = [files[name].path for name in xml_names]
        parsed = map_each(runner, functools.partial(voc_xml.read, options.wants_masks), paths, "Reading XML")
        things = [thing for sample in parsed if sample for thing in sample.objects or () if thing.name]
        dataset = Dataset(path, {}, [Category(None, name) for name in sorted({thing.name or "" for thing in things})])
        if turned := sum(map(voc_xml.was_rotated, things)):
            dataset.notes.append(f"{plural(turned, 'rotated box')}: each is read as the upright box around it.")
        whole = {path: files_in(path)} if storage.contains(path, root) and root != path else {root: files}
        dataset.listings = whole | ({options.images: finder.files} if options.images else {})
        images: dict[str, list[str]] = defaultdict(list)
        for name in filter(is_image_name, finder.files):
            images[identity(name)].append(name)
        samples: dict[str, Sample] = {}
        folders = set(map(posixpath.dirname, annotated))
        # An image goes to an XML of another name only within its folder, or if its folder has no annotations at all.
        spoken_for = {
            finder.files[name].path: None if key in annotated else posixpath.dirname(key)
            for key, names in images.items()
            if posixpath.dirname(key) in folders
            for name in names
        }
        for name, annotation in zip(xml_names, parsed, strict=True):
            if annotation is None:
                dataset.left_out[files[name].path] = "as XML that is no VOC annotation"
            else:
                key = identity(name)
                sample = _with_image(annotation, files[name].path, key, images.get(key, []), finder, spoken_for)
                if options.wants_masks:
                    sample.instance_map = files.get(f"SegmentationObject/{storage.stem(name)}.png")
                samples[name if key in samples else key] = sample
        taken = {sample.image_file.path for sample in samples.values() if sample.image_file}
        if samples and not taken:
            elsewhere = folder_with_images(root, [storage.stem(name) for name in xml_names[:20]])
            dataset.image_advice = advice_on_images(finder.folder, elsewhere)
        for key, names in images.items():
            for name in names:
                if (file := finder.files[name]).path not in taken:
                    samples[name if key in samples else key] = unannotated(
                        file, f"there is no {storage.stem(name)}.xml"
                    )
        dataset.splits = into_splits(samples, files, identity, options.image_set, dataset)
        chosen = f"the image set {options.image_set}" if options.image_set else f"the lists {', '.join(dataset.splits)}"
        dataset.leave_out(samples.values(), f"as not in {chosen} (--image-set takes another)")
        return dataset


def _with_image(
    annotation: Sample,
    path: str,
    identity: str,
    namesakes: list[str],
    finder: ImageFinder,
    spoken_for: Mapping[str, str | None],
) -> Sample:
    """The image that shares the XML's name wins over `<filename>`, which goes stale when files are copied."""
    stem, said = storage.stem(path), annotation.name
    named = finder.find(said) if said else None
    twins = [finder.files[name] for name in namesakes]
    twins = [file for file in twins if storage.parent(file.path) == storage.parent(path)] or twins
    twin = named if named in twins else twins[0] if len(twins) == 1 else None
    # Failing that, either name is looked for as if it lay in the XML's own folder, so that no split lends an image.
    folder, parts = posixpath.dirname(identity), parts_of(said or "")
    guesses = (finder.find(posixpath.join(folder, name)) for name in (stem, *parts[-1:]))
    others = itertools.chain(guesses, [named] if len(parts) > 1 else [])
    image = twin or next((file for file in others if file and spoken_for.get(file.path, folder) == folder), None)
    name = storage.name(image.path) if image else said or stem
    sample = new_sample(name, path, image, "" if image else finder.why_not(name))
    if image and named and storage.stem(named.path) != storage.stem(image.path):
        message = f"<filename> says {quoted(said)}; {sample.name}, which shares the XML's name, is used"
        sample.defects += (Defect("annotation-misnamed", message),)
    sample.defects += annotation.defects
    sample.objects, sample.width, sample.height = annotation.objects, annotation.width, annotation.height
    sample.in_pixels = True
    return sample


VOC = Voc()
