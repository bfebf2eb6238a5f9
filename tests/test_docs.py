"""The manual's commands and snippets run, in order, in a folder that holds only testdata/."""

import re
import shlex
import shutil

import pytest

from scripts import reference
from tests.support.running import ROOT, TESTDATA, cli, python
from tests.support.viewing import finished, mark, served

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|python|console)")], ids=lambda page: page.name
)
def test_page(page, tmp_path):
    shutil.copytree(TESTDATA, tmp_path / "testdata")
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("recordkit view "):
            with served(*shlex.split(line)[2:], cwd=tmp_path) as (_, url):
                assert finished(url)["records"]
                mark(url, [[0, None]])  # As the reader does, for the command that applies the marks.
        elif line.startswith("recordkit ") and "://" not in line:
            cli(*shlex.split(line, comments=True)[1:], status=int("# exit status 1" in line), cwd=tmp_path)
    for session in blocks(page, "console"):
        command, _, shown = session.partition("\n")
        printed = cli(*shlex.split(command)[2:], status=int("error: " in shown), cwd=tmp_path).stdout
        assert [line for line in shown.splitlines() if line not in ["...", *printed.splitlines()]] == []
    python("".join(blocks(page, "python")), cwd=tmp_path)


def test_links_lead_somewhere():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links and [link for link in links if not link.exists()] == []


def test_links_to_sections_find_their_heading():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text("utf-8")):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (file or page.name)).read_text("utf-8"))
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name} links to {file}#{anchor}"


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_is_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == reference.PAGES[name](), "run `make docs`"
