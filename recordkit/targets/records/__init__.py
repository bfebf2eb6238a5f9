"""Writing records in a new order, for shards and packs alike."""
