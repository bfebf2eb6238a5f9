"""The commands. Each imports its job only when it runs, so that `--help` is quick."""

from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import recordkit
from recordkit.cli import options as shared
from recordkit.cli.options import common, converter, taking, workers
from recordkit.cli.output import interruptible, print_lines, raise_limits, run, write
from recordkit.core.limits import DEFAULT_MAX_LOSS

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        write([f"recordkit {recordkit.__version__}\n"])
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Write, audit, repair and inspect TFRecord and MXNet RecordIO datasets.

    Exit status: 0 done; 1 the data has errors, or nothing could be written; 2 wrong usage, no input, or failed I/O.
    """


@app.command()
@taking(converter, workers, common)
def coco2tfrecord(
    annotations: Annotated[str, Argument(metavar="ANNOTATIONS.json")], images: shared.Images = None, **options: Any
) -> None:
    """Convert a COCO dataset to checked TFRecord shards."""
    run(recordkit.coco2tfrecord, annotations, images=images, **options)


@app.command()
@taking(converter, workers, common)
def voc2tfrecord(
    dataset: Annotated[str, Argument(metavar="DIR")],
    images: shared.Images = None,
    image_set: shared.ImageSet = None,
    **options: Any,
) -> None:
    """Convert a Pascal VOC dataset to checked TFRecord shards."""
    run(recordkit.voc2tfrecord, dataset, images=images, image_set=image_set, **options)


@app.command()
@taking(converter, workers, common)
def yolo2tfrecord(
    dataset: Annotated[str, Argument(metavar="DATA.yaml|DIR")],
    images: shared.Images = None,
    image_set: shared.ImageSet = None,
    **options: Any,
) -> None:
    """Convert a YOLO dataset to checked TFRecord shards."""
    run(recordkit.yolo2tfrecord, dataset, images=images, image_set=image_set, **options)


def _audit_options(
    select: Annotated[list[str] | None, Option(metavar="RULES", help="Check only these rules or families.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="RULES", help="Do not check these rules or families.")] = None,
    fail_on: Annotated[Literal["error", "warning"], Option(help="The severity that gives exit status 1.")] = "error",
    label_map: Annotated[str | None, Option(metavar="FILE", help="By default the one beside the shards.")] = None,
    num_classes: Annotated[int | None, Option(metavar="N", help="The model's class count, without background.")] = None,
    trainer: Annotated[
        Literal["odapi", "garden", "efficientdet", "slim"] | None, Option(help="Check this trainer's own rules too.")
    ] = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Check the last batch and shared memory.")] = None,
    loader_workers: Annotated[int, Option(metavar="N", help="The DataLoader's workers, for --batch-size.")] = 4,
    images: shared.Images = None,
    html: Annotated[str | None, Option(metavar="FILE", help="Also write a page with pictures and plots.")] = None,
    overwrite: shared.Overwrite = False,
    every_finding: shared.EveryFinding = False,
    fast: shared.Fast = False,
    ray: shared.Ray = None,
) -> None: ...


@app.command()
@taking(_audit_options, workers, common)
def audit(paths: shared.Paths, **options: Any) -> None:
    """Name each bad record in shards, .rec files, or a COCO, VOC or YOLO dataset."""
    run(recordkit.audit, paths, **options)


@app.command()
@taking(workers, common)
def info(
    paths: shared.Paths,
    images: shared.Images = None,
    full: Annotated[bool, Option("--full", help="Read every record; large inputs are sampled otherwise.")] = False,
    **options: Any,
) -> None:
    """Tell what is in there: schema, features, counts and classes."""
    run(recordkit.info, paths, images=images, full=full, **options)


@app.command()
@taking(common)
def show(
    paths: shared.Paths,
    record: Annotated[
        list[int] | None, Option(metavar="N", help="Its number, or key in a .rec; may be repeated.")
    ] = None,
    output: Annotated[str | None, Option("--output", "-o", metavar="SHEET.png", help="Draw a contact sheet.")] = None,
    images: shared.Images = None,
    overwrite: shared.Overwrite = False,
    **options: Any,
) -> None:
    """Print a record's features, or draw records with their boxes and masks."""
    from recordkit.commands.show import show as fetch
    from recordkit.reports import listings

    raise_limits(options["max_pixels"], options["max_record_mb"])
    with interruptible():
        shown_records = fetch(paths, record or (), output, images, overwrite)
    if options["output_format"] == "json":
        write([listings.records_as_json(shown_records)])
    else:
        print_lines(listings.record_lines(shown_records, output, in_full=bool(record) or not output))


def _repair_options(
    output: shared.Output,
    dry_run: Annotated[bool, Option("--dry-run", help="Report what would be done, and write nothing.")] = False,
    shift_labels: Annotated[int, Option(metavar="N", help="Add this to every class id.")] = 0,
    normalize_boxes: Annotated[
        bool, Option("--normalize-boxes", help="Divide boxes in pixels by the image's size.")
    ] = False,
    drop_duplicates: Annotated[bool, Option("--drop-duplicates", help="Keep only the first copy of an image.")] = False,
    keep_empty: shared.KeepEmpty = False,
    max_loss: shared.MaxLoss = DEFAULT_MAX_LOSS,
    overwrite: shared.Overwrite = False,
    every_finding: shared.EveryFinding = False,
    fast: shared.Fast = False,
    ray: shared.Ray = None,
) -> None: ...


@app.command()
@taking(_repair_options, workers, common)
def repair(paths: shared.Paths, **options: Any) -> None:
    """Write mended copies of shards or .rec files."""
    run(recordkit.repair, paths, **options)


@app.command()
@taking(workers, common)
def index(
    paths: shared.Paths,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT", help="A folder; by default beside each file.")
    ] = None,
    overwrite: shared.Overwrite = False,
    **options: Any,
) -> None:
    """Write DALI-style indexes for shards, or rebuild a .rec's .idx."""
    from recordkit.commands.index import index as job

    run(job, paths, output, overwrite=overwrite, **options)


def _pack_options(
    output: Annotated[str, Option("--output", "-o", metavar="OUT/train.rec", help="The .rec to write.")],
    layout: Annotated[
        Literal["plain", "insightface"], Option(help="insightface adds a header and identity records.")
    ] = "plain",
    shuffle: Annotated[bool, Option("--shuffle", help="Shuffle the images, as DALI needs them.")] = False,
    seed: shared.Seed = 0,
    images: shared.Images = None,
    strict: shared.Strict = False,
    max_loss: shared.MaxLoss = DEFAULT_MAX_LOSS,
    overwrite: shared.Overwrite = False,
    every_finding: shared.EveryFinding = False,
    fast: shared.Fast = False,
) -> None: ...


@app.command()
@taking(_pack_options, workers, common)
def pack(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Folders of class folders, .lst or .rec files.")],
    **options: Any,
) -> None:
    """Pack checked images as a .rec and .idx."""
    run(recordkit.pack, sources, **options)


@app.command()
@taking(workers, common)
def export(
    paths: shared.Paths,
    output: shared.Output,
    overwrite: shared.Overwrite = False,
    every_finding: shared.EveryFinding = False,
    **options: Any,
) -> None:
    """Write records back as COCO JSON and images, or as class folders."""
    run(recordkit.export, paths, output, overwrite=overwrite, every_finding=every_finding, **options)


@app.command()
def rules(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A rule or a family.")] = None,
    output_format: shared.Format = "text",
) -> None:
    """List the rules, or tell one's symptom in training and its fix."""
    from recordkit.reports import listings
    from recordkit.rules import catalog

    wanted = catalog.expand(name) if name else catalog.ALL
    chosen = [rule for rule in catalog.rules().values() if rule.name in wanted]
    if output_format == "json":
        write([listings.rules_as_json(chosen)])
    else:
        print_lines(listings.rule_lines(chosen) if name else listings.rule_table(chosen))
