"""The rules about classes."""
