"""The options that several commands share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Literal

from typer import Argument, Option

from recordkit.core.limits import DEFAULT_MAX_LOSS

Command = Callable[..., None]


Paths = Annotated[list[str], Argument(metavar="PATH...", help="Files, folders, globs, NAME@16, or URLs.")]
Output = Annotated[str, Option("--output", "-o", metavar="OUT", help="The folder to write into.")]
Images = Annotated[str | None, Option(metavar="DIR", help="The folder of the images, if it is not in a usual place.")]
ImageSet = Annotated[str | None, Option(metavar="NAME", help="Convert only this split or image list.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output.")]
Fast = Annotated[bool, Option("--fast", help="Check image headers only; decode nothing.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster; 'auto' finds it.")]
KeepEmpty = Annotated[bool, Option("--keep-empty", help="Keep images that are annotated as having no objects.")]
Strict = Annotated[bool, Option("--strict", help="Publish nothing if anything is refused or dropped.")]
MaxLoss = Annotated[float, Option(metavar="PERCENT", help="Publish nothing if more is refused or dropped.")]
Seed = Annotated[int, Option(metavar="N", help="The seed of the shuffle.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Worker processes; by default one for each usable core.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]
Format = Annotated[Literal["text", "json"], Option("--format", help="The form of the result.")]
EveryFinding = Annotated[bool, Option("--all", help="List every finding, not a few of each rule.")]


def common(
    output_format: Format = "text",
    max_pixels: Annotated[
        int | None, Option(metavar="N", min=1, help="Raise the limit on the pixels of an image.")
    ] = None,
    max_record_mb: Annotated[
        int | None, Option(metavar="N", min=1, help="Raise the limit on the size of a record.")
    ] = None,
) -> None:
    """Of every command that reads data."""


def workers(jobs: Jobs = None, quiet: Quiet = False) -> None:
    """Of every command that runs tasks."""


def converter(
    output: Output,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The name of the shards; by default the split's.")
    ] = None,
    shards: Annotated[
        int | None, Option(metavar="N", help="Shards for each split; by default one for every 128 MB.")
    ] = None,
    schema: Annotated[
        Literal["odapi", "slim"], Option(help="The feature keys: slim is for TF-Slim SSD and PocketFlow.")
    ] = "odapi",
    label_map: Annotated[str | None, Option(metavar="FILE", help="Pin class ids: a pbtxt, or one name a line.")] = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename or merge a class; may be repeated.")
    ] = None,
    masks: Annotated[bool, Option("--masks", help="Write instance masks.")] = False,
    keypoints: Annotated[bool, Option("--keypoints", help="Write keypoints.")] = False,
    keep_empty: KeepEmpty = False,
    strict: Strict = False,
    max_loss: MaxLoss = DEFAULT_MAX_LOSS,
    max_side: Annotated[
        int | None, Option(metavar="PIXELS", help="Scale larger images down to this longer side.")
    ] = None,
    exif: Annotated[
        Literal["auto", "stored", "upright"],
        Option(help="The frame of the boxes in an image with an EXIF orientation."),
    ] = "auto",
    val_fraction: Annotated[
        float | None, Option(metavar="FRACTION", help="Set this share aside as the split val.")
    ] = None,
    compression: Annotated[Literal["gzip", "zlib"] | None, Option(help="Compress the shards.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    resume: Annotated[bool, Option("--resume", help="Keep the shards that an interrupted run has finished.")] = False,
    fast: Fast = False,
    ray: Ray = None,
    every_finding: EveryFinding = False,
) -> None:
    """Of the three converters."""


def taking(*groups: Command) -> Callable[[Command], Command]:
    """Give a command's `**options` the parameters of these groups, for typer to see."""

    def extend(command: Command) -> Command:
        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for function in (command, *groups)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind is not inspect.Parameter.VAR_KEYWORD
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return extend
