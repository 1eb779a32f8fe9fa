"""What the commands share: naming a pull request, finding a token, and opening a repository."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from mergebot.environment import Environment
from mergebot.errors import MergebotError

if TYPE_CHECKING:
    from rich.console import Console

    from mergebot.core.model import Repo
    from mergebot.flows.context import Writer

PullArgument = Annotated[
    str, typer.Argument(metavar="PR", help="A URL, owner/repo#N, or a number.", show_default=False)
]
RepoOption = Annotated[
    str | None, typer.Option("--repo", "-R", metavar="OWNER/REPO", help="Default: the checkout's remote.")
]
_NAME = r"([\w.-]+)/([\w.-]+?)(?:\.git)?"
_PULL = re.compile(rf"(?:(https?://[^/\s]+)/{_NAME}/(?:pull|issues)/|{_NAME}#|#?)([0-9]{{1,9}})(?:[/?#]\S*)?")


def is_pull(text: str) -> bool:
    return _PULL.fullmatch(text.strip()) is not None


def name_pull(text: str, repo: str | None) -> tuple["Repo", int]:
    match = _PULL.fullmatch(text.strip())
    if not match:
        raise MergebotError(f"{text!r} is no pull request. Give its URL, owner/repo#N, or its number.")
    server, *names, number = match.groups()
    if server:
        _check_host(server.partition("//")[2])
    return name_repo("/".join(filter(None, names)) or repo), int(number)


def name_repo(text: str | None) -> "Repo":
    from mergebot.core.model import Repo

    text = (text or os.environ.get("GH_REPO") or _remote()).strip().rstrip("/")
    match = re.fullmatch(rf"(?:(?:\w+://(?:[^/@]*@)?|\w+@)([^/]+?)[:/])?{_NAME}", text)
    if not match:
        shown = re.sub("//[^/]*@", "//", text)  # a remote's address may hold a token
        raise MergebotError(f"{shown!r} is no repository. Write --repo OWNER/REPO.")
    if match[1] and text.startswith("http"):
        _check_host(match[1])
    return Repo(match[2], match[3], Environment.read(os.environ).server)


def _check_host(host: str) -> None:
    """A token for one GitHub must not go to another, and a pull request there is not the one of that name here."""
    server = Environment.read(os.environ).server
    if host.lower().removeprefix("www.") != urlsplit(server).netloc.lower():
        raise MergebotError(f"That is on {host}, but I am set up for {server}. Set GITHUB_SERVER_URL.")


def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return "" if done.returncode else done.stdout.strip()


def _remote() -> str:
    for name in ("upstream", "origin"):  # in a fork's checkout, pull requests live upstream
        if url := _output("git", "remote", "get-url", name):
            return url
    raise MergebotError("Which repository? Add --repo OWNER/REPO, or run this in a checkout.")


def find_token(environ: Mapping[str, str], server: str) -> str:
    token = environ.get("GITHUB_TOKEN", "").strip() or environ.get("GH_TOKEN", "").strip()
    token = token or _output("gh", "auth", "token", "--hostname", urlsplit(server).netloc)
    if not token:
        raise MergebotError("There is no GitHub token. Set GITHUB_TOKEN, or run `gh auth login`.")
    return token


def open_repo(repo: "Repo") -> "Writer":
    """As the token's owner."""
    from mergebot.flows.context import Writer
    from mergebot.github.client import Client

    environment = Environment.read(os.environ)
    token = find_token(os.environ, environment.server)
    return Writer(Client(environment, lambda: token), repo, observer=True)


def console() -> "Console":
    """Prints text as it is: titles and log lines may look like rich's markup."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def plain(markdown: str) -> str:
    """The bot's Markdown for a terminal: links become their labels."""
    from mergebot.core.text import one_line

    text = re.sub(r"\[(`.*?`|[^\[\]]*)\]\(<?https?://\S*?>?\)(?=[\s.,:]|$)", r"\1", markdown)
    return "\n".join(" " * (len(line) - len(line.lstrip(" "))) + one_line(line, 2000) for line in text.split("\n"))
