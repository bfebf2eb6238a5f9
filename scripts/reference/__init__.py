"""The pages of the manual that are made from the code. `make docs` writes them."""

from scripts.reference import commands, names, rules

PAGES = {"commands.md": commands.render, "python.md": names.render, "rules.md": rules.render}
