"""Which shards in an output folder a new series replaces, and whether they are ours to delete."""

from collections.abc import Collection, Iterable

from recordkit import storage
from recordkit.containers.names import index_path, is_record_name
from recordkit.core.errors import UsageError
from recordkit.layout import manifest, naming, tfds


def files_of_series(folder: str, series: Iterable[str], listed: manifest.Manifest) -> list[str]:
    """The shards that these series have in `folder`, whoever wrote them, and their indexes."""
    wanted, names = set(series), storage.list_folder(folder)
    known = {shard.file for name in wanted & set(listed.series) for shard in listed.series[name].shards}
    known |= {
        name
        for name in filter(is_record_name, names)
        if (shard := naming.parse_shard_name(name)) and shard.series in wanted
    }
    known |= {index_path(name, False) for name in known}
    return [name for name in names if name in known]


def side_files_about(folder: str, shards: Collection[str]) -> list[str]:
    """The files of TensorFlow Datasets in `folder`, if they describe any of these shards, and so must go with them."""
    if not shards or tfds.read_description(folder).shards.keys().isdisjoint(shards):
        return []
    named = (tfds.INFO_FILE, tfds.FEATURES_FILE)
    return [name for name in storage.list_folder(folder) if name in named or name.endswith(".labels.txt")]


def refuse_to_unlist_shards(folder: str, gone: Collection[str], original: str) -> None:
    """The files of TensorFlow Datasets in `original` will replace those in `folder`, and must list what stays."""
    staying = (set(storage.list_folder(folder)) - set(gone)) & tfds.read_description(folder).shards.keys()
    if not staying:
        return
    listed = tfds.read_description(original).shards
    if listed and (others := staying - listed.keys()):
        raise UsageError(
            f"{folder} holds another dataset of TensorFlow Datasets, which could no longer load {min(others)}. "
            "Delete that dataset yourself, or choose another folder."
        )


def refuse_to_delete_shards(folder: str, stale: Iterable[str], listed: manifest.Manifest) -> None:
    """`stale` are the files of a series that no new one replaces. They may go only if the manifest shows them ours."""
    ours = listed.shards()
    for name in stale:
        if name not in ours and storage.suffix(name) != ".tfindex":
            raise UsageError(
                f"{storage.join(folder, name)} was not written by recordkit, and would be read along with the new "
                "shards. Delete it yourself, or choose another folder."
            )
