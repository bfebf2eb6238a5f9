"""The page of the public Python names."""

import dataclasses
import functools
import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import recordkit
from recordkit.cli.commands import COMMAND_MODULES

_INTRODUCTION = """\
<!-- Made by `make docs` from the docstrings. -->
# Python reference

These are all the public names. `TFRecordStream` and `BatchLoader` need the extra `torch`, and `recordkit.tensorflow`
the extra `tensorflow`.
"""
_MEMBERS = (property, functools.cached_property)


def render() -> str:
    lines = [_INTRODUCTION]
    for module in (recordkit, recordkit.recordio, recordkit.tensorflow, recordkit.tfds, recordkit.tfrecord):
        lines.append(f"## {module.__name__}\n")
        if module is not recordkit:
            lines += _prose(module)
        for name in sorted(module.__all__, key=str.lower):
            if callable(value := getattr(module, name)):
                lines += _entry(name, value, is_command=module is recordkit and name in COMMAND_MODULES)
    return "\n".join(lines)


def _entry(name: str, value: Any, is_command: bool) -> Iterator[str]:
    yield f"### {name}\n"
    if is_command:
        arguments = [p for p in inspect.signature(value).parameters.values() if p.kind is not p.KEYWORD_ONLY]
        yield f"```text\n{name}({', '.join(argument.name for argument in arguments)}, **options)\n```\n"
        yield (inspect.getdoc(value) or "").partition("\nArgs:")[0].strip() + "\n"
        yield f"The options are in the [table of the command](commands.md#{name}), and in `help()`.\n"
        return
    fields = _fields(value)
    if not fields and not (inspect.isclass(value) and issubclass(value, Exception)):
        call = textwrap.fill(name + _signature(value), 110, subsequent_indent="    ", break_long_words=False)
        yield f"```text\n{call}\n```\n"
    yield from _prose(value)
    if fields:
        yield f"Its fields are {', '.join(f'`{field}`' for field in fields)}.\n"
    if members := list(_members(value)) if inspect.isclass(value) else []:
        yield "\n".join(["| Member | Meaning |", "|---|---|", *members, ""])


def _fields(value: Any) -> list[str]:
    """Those of a class that users are given, and do not make."""
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    return list(getattr(value, "__struct_fields__", None) or getattr(value, "_fields", ()))


def _signature(value: Any) -> str:
    """Without the types, which the prose gives where they are not plain."""
    signature = inspect.signature(value.__init__ if inspect.isclass(value) else value)
    plain = [p.replace(annotation=p.empty) for name, p in signature.parameters.items() if name != "self"]
    return re.sub(r"<class '(\w+)'>", r"\1", str(inspect.Signature(plain)))


def _prose(value: Any) -> Iterator[str]:
    text, _, arguments = (inspect.getdoc(value) or "").partition("\nArgs:\n")
    if text:
        yield text.strip() + "\n"
    if arguments:
        arguments, _, after = arguments.partition("\n\n")
        entries = re.split(r"(?m)^ {4}(?=\S)", arguments)[1:]
        yield "\n".join(re.sub(r"^(\w+):", r"- `\1`:", " ".join(entry.split())) for entry in entries) + "\n"
        if after:
            yield after + "\n"


def _members(cls: type) -> Iterator[str]:
    """The methods and properties that recordkit gives a class, and not those of its bases from elsewhere."""
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("recordkit.")]
    for name, member in sorted({name: member for base in ours for name, member in vars(base).items()}.items()):
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, _MEMBERS)):
            call = name + (_signature(member) if inspect.isfunction(member) else "")
            yield f"| `{call}` | {' '.join((inspect.getdoc(member) or '').split())} |"
