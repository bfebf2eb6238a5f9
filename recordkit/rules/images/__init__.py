"""The rules about images."""
