"""The one set of checks, and the one set of fixes."""
