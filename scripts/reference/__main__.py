from pathlib import Path

from scripts.reference import PAGES

for name, render in PAGES.items():
    (Path(__file__).parents[2] / "docs" / name).write_text(render(), "utf-8")
