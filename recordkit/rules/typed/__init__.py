"""The rules about typed features. Only `rules` is imported by an audit of data that has none."""
