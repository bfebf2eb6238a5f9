"""The one table of classes: each input's own, merged, chosen, numbered for the output, and applied to a sample."""
