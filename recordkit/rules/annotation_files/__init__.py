"""The rules about the files in which a dataset keeps its annotations."""
