"""Fuzzing of every parser. A target takes bytes, and raises only if it has found a bug."""
