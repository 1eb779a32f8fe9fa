"""What the server offers to its pages."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from mergebot.core.model import Repo
from mergebot.environment import Environment
from mergebot.flows.context import Writer
from mergebot.github.client import Client


@dataclass(frozen=True)
class Installed:
    id: int  # GitHub's. A name can pass to another repository, and this cannot
    repo: Repo
    is_private: bool  # also when it is internal, or not known
    installation: int


@dataclass(frozen=True)
class Services:
    """The callables may block on the database, so call them from a thread. None of them makes an API request."""

    environment: Environment
    environ: Mapping[str, str]
    repositories: Callable[[], Sequence[Installed]]
    # How many requests wait in each of the repositories with these ids. One that has had no sweep yet is left out.
    requests_in: Callable[[Collection[int]], Mapping[int, int]]
    # An installation's shared client, which must not be closed.
    client_for: Callable[[int], Client]
    # Registers a callback for the end of each job of this process, failed ones too. It runs in the job's thread.
    on_job: Callable[[Callable[[Writer], None]], None]
