"""What an option is, and the values that one call gives its options."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from recordkit import storage
from recordkit.core.errors import require_at_least, require_choice

T = TypeVar("T")
Choices = Callable[[], Iterable[str]]


@dataclass(frozen=True, eq=False)
class Option(Generic[T]):
    """One flag and Python keyword. Declare it beside the code that reads it, and list it wherever it is taken."""

    name: str
    """The Python keyword."""
    type: type
    """The type of one value on the command line: str, int, float or bool."""
    default: T
    help: str
    metavar: str | None = None
    flags: tuple[str, ...] = ()
    """Set only where the flag is not the name with hyphens."""
    choices: Choices | None = None
    """Gives the allowed values. It is a function, so that a target or schema that is added later is among them."""
    minimum: int | None = None
    is_repeated: bool = False
    parse: Callable[[Any], T] | None = None
    """Turns a given value into the one to use. It raises UsageError for a wrong one."""
    implies: tuple[Option[bool], ...] = ()
    """The switches that giving this option turns on."""
    topic: str = "options"
    """The heading that `--help` lists it under."""

    @property
    def flag(self) -> str:
        return self.flags[0] if self.flags else "--" + self.name.replace("_", "-")

    def value_of(self, given: Any) -> T:
        if given is None and (self.default is None or self.is_repeated):
            given = self.default
        if given is None and self.default is None:
            return self.default
        if self.choices:
            require_choice(self.flag, given, tuple(self.choices()))
        if self.minimum is not None:
            require_at_least(self.flag, given, self.minimum)
        return self.parse(given) if self.parse else cast(T, given)


def path_option(name: str, help: str, metavar: str = "FILE", **more: Any) -> Option[str | None]:
    return Option(name, str, None, help, metavar, **{"parse": storage.as_path, **more})


def count_option(name: str, help: str, metavar: str = "N", minimum: int = 1, **more: Any) -> Option[int | None]:
    return Option(name, int, None, help, metavar, minimum=minimum, **more)


def choice_option(name: str, help: str, choices: Choices, default: str | None = None, **more: Any) -> Option[Any]:
    return Option(name, str, default, help, choices=choices, **more)


def list_option(name: str, help: str, metavar: str, parse: Callable[[Any], Any] = list, **more: Any) -> Option[Any]:
    """It may be repeated, and Python may give one value or several."""

    def parse_all(given: Any) -> Any:
        return parse(list(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given])))

    return Option(name, str, (), help, metavar, is_repeated=True, parse=parse_all, **more)


class Settings:
    """The checked values of a call. `settings[SEED]` has the type of the option, and its default if none was given."""

    def __init__(self, options: Iterable[Option[Any]] = (), given: Mapping[str, Any] = {}) -> None:
        self._options = options = list(options)
        self._given = given
        given = {**given, **{other.name: True for o in options if given.get(o.name) for other in o.implies}}
        self._values = {option.name: option.value_of(given[option.name]) for option in options if option.name in given}

    def __getitem__(self, option: Option[T]) -> T:
        return cast(T, self._values[option.name]) if option.name in self._values else option.value_of(option.default)

    def with_value(self, option: Option[Any], given: Any) -> Settings:
        return Settings(dict.fromkeys([*self._options, option]), {**self._given, option.name: given})

    def is_changed(self, option: Option[Any]) -> bool:
        return bool(self[option] != option.value_of(option.default))

    def takes(self, option: Option[Any]) -> bool:
        return option in self._options

    def words(self, options: Iterable[Option[Any]] | None = None) -> list[str]:
        """The flags that give these options, or all, their values again. An object from Python has no flag."""
        words: list[str] = []
        for option in self._options if options is None else options:
            if option.name in self._given and self.is_changed(option):
                given = self._given[option.name]
                if option.type is bool:
                    words.append(option.flag.split("/")[0 if given else -1])
                    continue
                given = [f"{old}={new}" for old, new in given.items()] if isinstance(given, Mapping) else given
                values = given if isinstance(given, list | tuple | set) else [given]
                plain = (value for value in values if isinstance(value, str | int | float | os.PathLike))
                words += (word for value in plain for word in (option.flag, str(value)))
        return words
