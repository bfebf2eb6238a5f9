"""Specs of Examples: their file, the profile from which one is inferred, and holding records to one."""
