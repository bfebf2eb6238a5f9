"""Byte formats: framing, Example, indexes, label maps and the manifest."""
