"""From a job's PATHs to its `Inputs`, by what they hold."""

from __future__ import annotations

from recordkit import storage
from recordkit.layout.discovery import discover
from recordkit.parallel import Runner
from recordkit.schemas.hub import notes_on_columns
from recordkit.schemas.recognition import reconcile, schema_of
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.inputs import Inputs
from recordkit.sources.listings import one_look


@one_look()
def gather(
    paths: storage.Paths, runner: Runner, options: ReadOptions | None = None, as_whole_series: bool = False
) -> Inputs:
    """Without `options` for reading datasets, only record files are accepted."""
    given = storage.as_list(paths)
    runner.share(*filter(storage.exists, given))
    found = discover(given, runner.map, _is_dataset_name, as_whole_series)
    runner.share(*{storage.parent(file.path) for file in found.files})
    schemas = reconcile(found.files, list(runner.map(schema_of, found.files)))
    inputs = Inputs(given, found, {file.path: schema for file, schema in zip(found.files, schemas, strict=True)})
    inputs.notes += notes_on_columns((f.columns, inputs.schemas[f.path]) for f in found.files if f.columns)
    inputs.notes += found.cards.notes()
    if found.others or found.with_images or found.passed_over or (options and options.columns):
        from recordkit.sources.opening import add_datasets  # A folder of shards is spared the import of every source.

        add_datasets(inputs, runner, options)
    return inputs


def _is_dataset_name(path: str) -> bool:
    from recordkit.sources.opening import dataset_suffixes

    return storage.suffix(path) in dataset_suffixes()
