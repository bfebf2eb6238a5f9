"""The rules that compare records with each other."""
