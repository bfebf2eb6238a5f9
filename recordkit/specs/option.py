"""The option `--spec`, which several commands take."""

from __future__ import annotations

from recordkit.options.option import Option
from recordkit.specs import spec

SPEC: Option[spec.Spec | None] = Option(
    "spec",
    str,
    None,
    "Check the records against this spec; `info --save-spec` writes one.",
    "FILE",
    parse=spec.read,
    topic="training setup",
)
