"""The version of the package. Stored formats have versions of their own."""

VERSION = "0.3.0"
