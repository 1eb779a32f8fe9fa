"""The docs say what the code does, and their links lead somewhere."""

import re
from pathlib import Path

import pytest
import typer.main

from mergebot.cli import app
from mergebot.core.commands.grammar import VERBS
from mergebot.replies.commands import verb_help

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def test_the_command_reference_is_current():
    page = (ROOT / "docs/commands.md").read_text()
    for verb in VERBS:
        assert f"### {verb.name}\n\n{verb_help(verb, 'mergebot')}\n" in page
    for name in typer.main.get_command(app).commands:
        assert re.search(rf"`(mergebot )?{name}\b", page.partition("## On the command line")[2]), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
