"""The rules about the keys, kinds, lengths and values of Examples."""
