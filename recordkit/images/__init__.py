"""Probing, verifying, decoding and re-encoding images and masks."""
