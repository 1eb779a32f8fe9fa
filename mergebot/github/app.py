"""Signing in as a GitHub App: its installations, their tokens and their repositories."""

import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from github import Auth

from mergebot.core.model import Repo
from mergebot.environment import Environment
from mergebot.errors import ApiRefused, BadToken, MergebotError
from mergebot.github.api import moment
from mergebot.github.client import Client

_MARGIN = timedelta(minutes=10)  # a token handed to git must outlast that command
_LONGEST_WAIT = 5  # seconds; a longer rate limit must not hold a worker that other installations need
_JWT_REUSE = 60  # seconds, of the 300 that it lasts; signing reloads the key, which takes 50 ms


@dataclass(frozen=True)
class Listed:
    id: int
    repo: Repo
    is_private: bool


def read_key(value: str) -> str:
    """`value` is the PEM, perhaps on one line with `\\n` as in an env file, or its path. Errors never show it."""
    if "-----BEGIN" in value:
        return value.replace("\\n", "\n")
    try:
        return Path(value).expanduser().read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise MergebotError(
            f"MERGEBOT_PRIVATE_KEY is neither a PEM key nor a file that I can read ({error.strerror})."
        ) from None


class _Installation:
    def __init__(self, app: Client, id_: int) -> None:
        self._app, self._id = app, id_
        self._lock = threading.Lock()
        self._token = ""
        self.forget_token()
        self.client = Client(app.environment, self._fresh_token, longest_wait=_LONGEST_WAIT)

    def forget_token(self) -> None:
        self._renew_at = datetime.min.replace(tzinfo=UTC)

    def _fresh_token(self) -> str:
        with self._lock:
            if self.client.now() >= self._renew_at:
                granted = self._app.rest("POST", f"/app/installations/{self._id}/access_tokens")
                self._token, self._renew_at = granted["token"], moment(granted["expires_at"]) - _MARGIN
            return self._token


class App:
    """Safe to share between threads. Making one checks the key and sends no request."""

    def __init__(self, environment: Environment, app_id: str, pem: str) -> None:
        self._signed = "", 0.0
        try:
            self._auth = Auth.AppAuth(app_id, pem)
            self._jwt()
        except Exception:  # PyGithub, PyJWT and cryptography each have their own, and some quote the key
            raise MergebotError(
                "MERGEBOT_PRIVATE_KEY holds no RSA private key. Use the .pem file from the App's settings page."
            ) from None
        self.client = Client(environment, self._jwt)  # as the App itself
        self._installations: dict[int, _Installation] = {}
        self._lock = threading.Lock()

    def _jwt(self) -> str:
        if time.time() >= self._signed[1]:
            self._signed = self._auth.create_jwt(), time.time() + _JWT_REUSE
        return self._signed[0]

    def client_for(self, installation: int) -> Client:
        """One client for each installation, which gets a token when it needs one."""
        with self._lock:
            if installation not in self._installations:
                self._installations[installation] = _Installation(self.client, installation)
            return self._installations[installation].client

    def clients(self) -> list[Client]:
        with self._lock:
            return [each.client for each in self._installations.values()]

    def forget_token(self, installation: int) -> None:
        """For a token that was revoked, or that lacks a repository or a permission granted since."""
        if found := self._installations.get(installation):
            found.forget_token()

    def installations(self) -> list[int]:
        """Those that are not suspended."""
        try:
            live = [each["id"] for each in self.client.pages("/app/installations") if not each.get("suspended_at")]
        except (BadToken, ApiRefused) as error:
            hint = "Check that MERGEBOT_APP_ID and MERGEBOT_PRIVATE_KEY are of one App, and this machine's clock."
            raise BadToken(error.message, hint) from None
        with self._lock:  # or a removed one's last quota would stay in the metrics
            self._installations = {id_: each for id_, each in self._installations.items() if id_ in live}
        return live

    def repositories(self, installation: int) -> list[Listed]:
        """Those that are not archived."""
        server = self.client.environment.server
        return [
            Listed(each["id"], Repo(each["owner"]["login"], each["name"], server), each["private"])
            for each in self.client_for(installation).pages("/installation/repositories", "repositories")
            if not each.get("archived")
        ]
