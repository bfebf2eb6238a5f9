"""How `export` differs from `convert`: it copies records as they are, and a lone split gets no folder of its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.text import some_of
from recordkit.layout import inventory
from recordkit.rules.policy import Fixes, Policy
from recordkit.schemas.batch import Origin
from recordkit.targets.files.base import Files, LooseFiles, require_task
from recordkit.targets.files.classes import Classes
from recordkit.targets.files.writer import Entry


class Export(LooseFiles):
    allows_any_loss = True
    salvages = True
    unwritten_roles = ("difficult", "truncated", "view")

    def require_fit(self, origin: Origin) -> None:
        if origin.task and (origin.task == "detection") != ("detection" in self.tasks):
            raise UsageError("only some of these files hold detection data; export the two kinds apart")
        require_task(origin, self.tasks, self.name)

    def split_of(self, origin: Origin) -> str:
        return origin.split or "other"

    def replaced(self) -> Sequence[str]:
        return ()

    def outdates(self, files: Files) -> inventory.NameTest:
        return inventory.in_folders_of(files)

    def checks(self, origin: Origin) -> tuple[Policy, Fixes]:
        return Policy(decode=False, masks="ignored").for_origin(origin), Fixes(change_images=False, as_found=True)

    def files_of_split(self, entries: Sequence[Entry], classes: Classes) -> Files:
        raise NotImplementedError

    def arrange(self, splits: Mapping[str, Sequence[Entry]]) -> Files:
        classes, files = self._classes([entry for entries in splits.values() for entry in entries]), Files()
        for split, entries in splits.items():
            below = f"{split}/" if len(splits) > 1 else ""
            files |= {below + name: staged for name, staged in self.files_of_split(entries, classes).items()}
        return files

    def add_notes(self, files: Files) -> None:
        folder, tops = self.job.folder, {name.partition("/")[0] for name in files}
        if others := [name for name in storage.list_folder(folder) if name not in tops]:
            self.job.report.notes.append(f"{folder} also holds, from before: {some_of(others, len(others))}.")

    def _classes(self, entries: Sequence[Entry]) -> Classes:
        first, first_label = self.origins[0], None
        if self.task == "detection":
            counts, first_label = Counter(key for entry in entries for key, _ in entry.annotations), first.first_label
        else:
            counts = Counter(entry.label for entry in entries)
        classes = Classes(counts, self.job.inputs.names_of(first), first_label)
        self.job.report.notes += classes.notes
        return classes
