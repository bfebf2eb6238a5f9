"""Numbers, flags and bytes as annotation files spell them."""

import base64
import contextlib
import re

from recordkit.core.text import quoted, whole_number


def number(value: object, what: str) -> float:
    """Raises ValueError. A decimal comma is accepted unless it could as well separate thousands."""
    if isinstance(value, str) and value.count(",") == 1 and "." not in value:
        whole, _, fraction = value.strip().partition(",")
        if len(fraction) == 3 and 0 < len(whole.lstrip("-0")) <= 3:
            raise ValueError(f"{what} is {quoted(value)}, which may be a decimal or thousands; write it with a point")
        value = f"{whole}.{fraction}"
    try:
        if isinstance(value, str | int | float) and not isinstance(value, bool) and "_" not in str(value):
            return float(value)
    except (OverflowError, ValueError):
        pass
    raise ValueError(f"{what} is {quoted(value)}, not a number")


def spelled_whole_number(text: str) -> int | None:
    """The value of digits, which spreadsheets and pandas may have saved as `3.0`. None for anything else."""
    return whole_number(re.sub(r"\.0*$", "", text))


def side(value: object, what: str) -> int | None:
    """A declared width or height; None if it is absent or 0. Raises ValueError."""
    if type(value) is int and 0 < value < 1 << 31:
        return value
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    length = number(value, what)
    if not abs(length) < 1 << 31:
        raise ValueError(f"{what} is {quoted(value)}, not a size")
    return round(length) if length >= 1 else None


def flag(value: object, what: str) -> bool:
    """Open Images writes -1 where nobody looked, which is no mark. Raises ValueError."""
    word = str(value).strip().lower()
    if word in ("true", "yes", "", "none", "nan", "false", "no", "unspecified", "unknown"):
        return word in ("true", "yes")
    if not (level := number(value, what)).is_integer():
        raise ValueError(f"{what} is {quoted(value)}, not 0 or 1")
    return level > 0


def from_base64(text: object, what: str) -> bytes:
    """Raises ValueError. The text may be a `data:` URL."""
    with contextlib.suppress(ValueError):
        if isinstance(text, str):
            return base64.b64decode(text.rpartition("base64,")[2])
    raise ValueError(f"{what} is not base64 text")
