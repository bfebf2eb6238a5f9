"""`recordkit repair`: shard -> rules and the converters' fixes -> copy, edit or drop -> new shard."""
