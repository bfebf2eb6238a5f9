"""The converters: source -> Sample -> rules and fixes -> schema -> shard -> manifest."""
