"""`recordkit view`: a server on loopback, and the page in `page/` that browses a dataset through it."""
