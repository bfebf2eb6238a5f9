"""The rule about class names that are one name in two spellings."""

from __future__ import annotations

import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator

from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location
from recordkit.layout.packs import read_class_names
from recordkit.rules.labels.counts import ClassCounts
from recordkit.rules.rule import Observations, Rule
from recordkit.rules.subjects import CLASSES

_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])")


class ClassNamesAlike(Rule):
    name = "class-names-alike"
    severity = "warning"
    finds = "Two classes whose names differ only in letter case, in what stands between words, or in Unicode form."
    symptom = "One class is learnt as two, and each is scored as a mistake for the other."
    fix = "If they are one class, convert with the `--rename` that the finding gives."
    subject = CLASSES
    evidence = (ClassCounts,)

    def could_find_anything(self, seen: Observations) -> bool:
        return any(any(_names_in(scope)) for scope in seen.each(ClassCounts))

    def finish(self, seen: Observations) -> Iterator[Located]:
        paths = {name.strip(): scope.path for scope in seen.each(ClassCounts) for name in _names_in(scope)}
        for name, defect in self._respellings(paths):
            yield Location(paths[name]), defect

    def among(self, names: Iterable[str]) -> list[Defect]:
        return [defect for _, defect in self._respellings(names)]

    def _respellings(self, names: Iterable[str]) -> Iterator[tuple[str, Defect]]:
        firsts: dict[str, str] = {}
        for name in dict.fromkeys(name.strip() for name in names):
            plain = _BETWEEN_WORDS.sub("", unicodedata.normalize("NFKC", name).casefold())
            if (first := firsts.setdefault(plain, name)) != name:
                spell = ascii if unicodedata.normalize("NFC", first) == unicodedata.normalize("NFC", name) else repr
                advice = f"--rename {shlex.quote(f'{name}={first}')} makes them one"
                yield name, self.defect(f"{spell(first)} and {spell(name)} are two classes; {advice}")


def _names_in(scope: ClassCounts) -> Iterator[str]:
    """The commonest come first, so that the advice renames the rarer."""
    yield from (name for (_, name), _ in scope.classes.most_common() if name)
    yield from scope.label_map.names.values() if scope.label_map else ()
    yield from read_class_names(scope.origin.path).values() if scope.origin.format == "recordio" else ()
