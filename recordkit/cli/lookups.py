"""The commands that print what they look up, and so make no report."""

from typing import Any

from recordkit.cli.messages import complain
from recordkit.cli.options import FORMAT, MAX_RECORD_MB, READING, line_command
from recordkit.cli.output import print_lines, write
from recordkit.commands import cat as printing
from recordkit.commands import selection
from recordkit.commands import show as showing
from recordkit.commands.command import PATHS, Argument
from recordkit.options.option import Settings
from recordkit.reports import record_text, rule_text
from recordkit.reports.text import Line
from recordkit.rules import catalog


@line_command(PATHS, *showing.OPTIONS, *READING)
def show(paths: list[str], **options: Any) -> None:
    """Print records' features, or draw records with their boxes and masks."""
    settings = Settings(showing.OPTIONS, options)
    output = settings[showing.SHEET]
    records, notes, sheet = showing.look_up(paths, settings, is_drawn=bool(output))
    if options["output_format"] == "json":
        write([record_text.records_as_json(records, sheet)])
        for note in notes:
            complain(note)
        return
    if settings[selection.RECORD] or not output:
        print_lines(record_text.record_lines(records))
    elif selection.is_searching(settings):
        print_lines(record_text.place_lines(records))
    if sheet and output:
        print_lines(sheet.lines(output))
    print_lines(map(Line, notes))


@line_command(PATHS, *printing.OPTIONS, MAX_RECORD_MB)
def cat(paths: list[str], **options: Any) -> int:
    """Print records as JSON, one on each line."""
    status = 0

    def on_damage(message: str) -> None:
        nonlocal status
        status = 1
        complain(message)

    write(printing.cat(paths, Settings(printing.OPTIONS, options), on_damage))
    return status


@line_command(Argument("name", "[NAME]", "A rule or a family.", is_optional=True), FORMAT)
def rules(name: str | None, output_format: str) -> None:
    """List the rules, or explain one: what it does in training, and its fix."""
    wanted = catalog.expand(name) if name else None
    chosen = [rule for family in catalog.families().values() for rule in family if not wanted or rule.name in wanted]
    if output_format == "json":
        write([rule_text.rules_as_json(chosen)])
    else:
        print_lines(rule_text.rule_lines(chosen) if name else rule_text.rule_table(chosen))
