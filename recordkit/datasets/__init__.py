"""Datasets for PyTorch and Grain."""
