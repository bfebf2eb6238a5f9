"""Record files as bytes: framing, compression, indexes, and the cache of indexes."""
