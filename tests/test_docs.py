"""The docs say what the code does, and their links lead somewhere."""

import re
import tomllib
from pathlib import Path

import pytest
import typer.main

from mergebot.cli.commands import app
from mergebot.core.commands.grammar import VERBS
from mergebot.core.decision import Verdict
from mergebot.replies.commands import verb_help
from mergebot.sandbox import failing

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
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_readme_quotes_a_real_reply(world):
    world.commit(ci=failing("test_upload"))
    pull = world.pull(ci=failing("test_upload", "test_parse"))
    without_links = re.sub(r"\[(.*?)\]\(http.*?\)", r"\1", world.say(pull, "@mergebot merge"))
    quoted = re.findall(r"^> ?(.*)", (ROOT / "README.md").read_text(), re.M)
    assert "\n".join(quoted) == without_links.partition("<!--")[0].strip()
    world.amend(pull, {"parse.py": "fixed\n"}, ci=failing("test_upload"))
    world.say(pull, "@mergebot merge")
    assert world.landed() == [pull]


def test_each_verdict_is_explained():
    page = (ROOT / "docs/verdicts.md").read_text()
    assert [verdict for verdict in Verdict if f"\n| `{verdict}` |" not in page] == []


@pytest.mark.parametrize("name", ["CONTRIBUTING.md", "docs/architecture.md", "docs/glossary.md"])
def test_the_files_and_functions_that_a_page_names_exist(name):
    named = re.findall(r"`(\w+/[\w/.]*|action\.py)(?::(\w+))?`", (ROOT / name).read_text())
    assert named
    for path, function in named:
        found = [folder / path for folder in (ROOT / "mergebot", ROOT) if (folder / path).exists()]
        assert found, path
        assert not function or f"def {function}(" in found[0].read_text(), f"{path}:{function}"


def test_the_architecture_shows_the_import_contract():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    packages, features = (contract["layers"] for contract in contracts if contract["type"] == "layers")
    below_flows = packages.index("flows") + 1
    lines = [*packages[:below_flows], *(f"    {line}" for line in features), *packages[below_flows:]]
    assert "\n".join(["```", *lines, "```"]) in (ROOT / "docs/architecture.md").read_text()
