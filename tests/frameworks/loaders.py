"""The loaders that both frameworks are given, made as a user would make them: before any process group exists."""

from torch.utils.data import DataLoader

from recordkit import BatchLoader, MXRecordDataset, TFRecordDataset, TFRecordStream

BATCH = 16


def stream_loader(folder, workers=2, stream_options=None, **options):
    stream = TFRecordStream(folder / "shards", shuffle=True, **{"batch_size": BATCH, **(stream_options or {})})
    return DataLoader(stream, BATCH, num_workers=workers, **options)


def loaders(folder):
    pack, shards = MXRecordDataset(folder / "pack"), TFRecordDataset(folder / "shards")
    return {
        "pack": DataLoader(pack, BATCH, shuffle=True),
        "shards": DataLoader(shards, BATCH, shuffle=True, num_workers=1),
        "stream": stream_loader(folder),
        "stream without workers": stream_loader(folder, 0),
        "stream with persistent workers": stream_loader(folder, persistent_workers=True),
        "BatchLoader of a pack": BatchLoader(pack, BATCH, shuffle=True),
        "BatchLoader of shards": BatchLoader(shards, BATCH, shuffle="blocks"),
    }
