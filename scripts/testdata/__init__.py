"""Draws everything in testdata/ but the frozen files of past releases."""
