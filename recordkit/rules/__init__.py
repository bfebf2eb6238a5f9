"""The one set of rules. `rule.py` says what a rule is, and `catalog.py` lists them."""
