"""What lies in a folder: record files, the names of shards and splits, the manifest and the label map."""
