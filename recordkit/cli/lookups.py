"""The commands that print what they look up, and so make no report."""

from typing import Annotated, Any, Literal

import typer

from recordkit.cli.options import FORMAT, READING, with_parameters
from recordkit.cli.output import interruptible, print_lines, raise_limits, write
from recordkit.commands import show as showing
from recordkit.commands.command import PATHS
from recordkit.options.shared import IMAGES, OVERWRITE
from recordkit.reports import record_text, rule_text
from recordkit.rules import catalog


def show(
    paths: list[str], record: list[int] | None, output: str | None, images: str | None, overwrite: bool, **options: Any
) -> None:
    """Print a record's features, or draw records with their boxes and masks."""
    raise_limits(options["max_pixels"], options["max_record_mb"])
    with interruptible():
        shown = showing.show(paths, record or (), output, images, overwrite)
    if options["output_format"] == "json":
        write([record_text.records_as_json(shown)])
    else:
        print_lines(record_text.record_lines(shown, output, in_full=bool(record) or not output))


def rules(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A rule or a family.")] = None,
    output_format: Annotated[Literal["text", "json"], typer.Option("--format", help=FORMAT.help)] = "text",
) -> None:
    """List the rules, or tell one's symptom in training and its fix."""
    wanted = catalog.expand(name) if name else None
    chosen = [rule for family in catalog.families().values() for rule in family if not wanted or rule.name in wanted]
    if output_format == "json":
        write([rule_text.rules_as_json(chosen)])
    else:
        print_lines(rule_text.rule_lines(chosen) if name else rule_text.rule_table(chosen))


with_parameters(show, [PATHS, showing.RECORD, showing.SHEET, IMAGES, OVERWRITE, *READING])
