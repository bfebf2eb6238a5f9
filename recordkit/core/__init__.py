"""The types that every layer shares. They hold what was found, valid or not."""
