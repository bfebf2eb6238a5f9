"""What can be written. `target.py` says what a target is, and `catalog.py` lists them."""
