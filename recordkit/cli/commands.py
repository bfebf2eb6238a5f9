"""The command line, made from the commands' own descriptions."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

import recordkit
from recordkit.cli.options import EVERY_FINDING, FORMAT, MAX_PIXELS, MAX_RECORD_MB, with_parameters
from recordkit.cli.output import interruptible, print_lines, raise_limits, run, write
from recordkit.commands import audit, convert, index, info, repair, show
from recordkit.commands.command import COMMANDS, PATHS, Argument
from recordkit.core.report import Report
from recordkit.options.option import Option
from recordkit.options.shared import IMAGES, OVERWRITE
from recordkit.reports import listings
from recordkit.rules import catalog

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
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Write, audit, repair and inspect TFRecord and MXNet RecordIO datasets.

    Exit status: 0 done; 1 the data has errors, or nothing could be written; 2 wrong usage, no input, or failed I/O.
    """


_READING = (FORMAT, MAX_PIXELS, MAX_RECORD_MB)


def _add(function: Callable[..., Report]) -> None:
    command = COMMANDS[function.__name__]

    def call(**keywords: Any) -> None:
        run(function, **keywords)

    entries: list[Argument | Option[Any]] = [*command.arguments, *command.options, EVERY_FINDING, *_READING]
    app.command(function.__name__, help=command.summary)(with_parameters(call, entries))


def _show(
    paths: list[str], record: list[int] | None, output: str | None, images: str | None, overwrite: bool, **options: Any
) -> None:
    raise_limits(options["max_pixels"], options["max_record_mb"])
    with interruptible():
        shown = show.show(paths, record or (), output, images, overwrite)
    if options["output_format"] == "json":
        write([listings.records_as_json(shown)])
    else:
        print_lines(listings.record_lines(shown, output, in_full=bool(record) or not output))


def _rules(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A rule or a family.")] = None,
    output_format: Annotated[Literal["text", "json"], typer.Option("--format", help=FORMAT.help)] = "text",
) -> None:
    wanted = catalog.expand(name) if name else None
    chosen = [rule for family in catalog.families().values() for rule in family if not wanted or rule.name in wanted]
    if output_format == "json":
        write([listings.rules_as_json(chosen)])
    else:
        print_lines(listings.rule_lines(chosen) if name else listings.rule_table(chosen))


for _function in (
    convert.coco2tfrecord,
    convert.voc2tfrecord,
    convert.yolo2tfrecord,
    audit.audit,
    convert.convert,
    repair.repair,
    info.info,
):
    _add(_function)
app.command("show", help="Print a record's features, or draw records with their boxes and masks.")(
    with_parameters(_show, [PATHS, show.RECORD, show.SHEET, IMAGES, OVERWRITE, *_READING])
)
for _function in (index.index, convert.pack, convert.export):
    _add(_function)
app.command("rules", help="List the rules, or tell one's symptom in training and its fix.")(_rules)
