"""The pages' variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from mergebot.environment import Environment, read_url
from mergebot.errors import MergebotError
from mergebot.github.oauth import CALLBACK, OAuth

BUDGET = 1000  # API requests and points an hour; an installation has 5,000 or more


@dataclass(frozen=True)
class PagesConfig:
    public_url: str
    budget: int
    oauth: OAuth | None

    @classmethod
    def read(cls, environment: Environment, environ: Mapping[str, str]) -> "PagesConfig":
        public_url = read_url(environ, "MERGEBOT_PUBLIC_URL")
        budget = environ.get("MERGEBOT_PAGE_BUDGET", "").strip() or str(BUDGET)
        if not budget.isdecimal() or len(budget) > 9:
            raise MergebotError(f"MERGEBOT_PAGE_BUDGET must be a whole number of requests an hour, not {budget!r}.")
        client_id, secret = (environ.get(f"MERGEBOT_CLIENT_{part}", "").strip() for part in ("ID", "SECRET"))
        if bool(client_id) != bool(secret):
            raise MergebotError(
                "Sign-in needs both MERGEBOT_CLIENT_ID and MERGEBOT_CLIENT_SECRET, from the App's settings page. "
                "Set both, or neither."
            )
        callback = public_url + CALLBACK if public_url else None
        return cls(public_url, int(budget), OAuth(environment, client_id, secret, callback) if client_id else None)

    @property
    def root(self) -> str:
        """The part of the path that a proxy in front takes off."""
        return urlsplit(self.public_url).path
