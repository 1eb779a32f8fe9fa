"""Signing in with GitHub: the App's web flow, and what a person's token can read. None of it uses the App's quota."""

import base64
import hashlib
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import urlencode

import httpx

from mergebot.core.model import Repo
from mergebot.environment import Environment
from mergebot.errors import ApiRefused, Unavailable
from mergebot.github import visibility
from mergebot.github.client import Client, reaching, read_json, tls_context

CALLBACK = "/-/callback"  # on the server


@dataclass(frozen=True)
class OAuth:
    environment: Environment
    client_id: str
    client_secret: str = field(repr=False)
    callback: str | None  # None leaves it to the App's first callback URL

    def authorize_url(self, state: str, verifier: str) -> str:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        query = self._common() | {"state": state, "code_challenge": challenge, "code_challenge_method": "S256"}
        return f"{self.environment.server}/login/oauth/authorize?{urlencode(query)}"

    def token_for(self, code: str, verifier: str) -> str:
        """Raises ApiRefused for a spent code or a wrong secret, which GitHub reports with status 200."""
        form = self._common() | {"client_secret": self.client_secret, "code": code, "code_verifier": verifier}
        with reaching():
            reply = httpx.post(
                f"{self.environment.server}/login/oauth/access_token",
                data=form,
                headers={"Accept": "application/json"},
                verify=tls_context(self.environment.ca_bundle),
                timeout=10,
            )
        if reply.is_server_error:
            raise Unavailable(f"GitHub is not answering ({reply.status_code}).")
        answer = read_json(reply)
        if "access_token" not in answer:
            raise ApiRefused(reply.status_code, str(answer.get("error_description") or answer.get("error")))
        return str(answer["access_token"])

    def login_of(self, token: str) -> str:
        with self._client(token) as client:
            return str(client.rest("GET", "/user")["login"])

    def readable(self, token: str, repos: Mapping[int, Repo]) -> dict[int, bool]:
        """Gives the ids of those that the person can read, and whether each is private.

        Raises BadToken once the person has revoked the token.
        """
        with self._client(token) as client:
            return visibility.privacy(client, repos)

    def _common(self) -> dict[str, str]:
        return {"client_id": self.client_id} | ({"redirect_uri": self.callback} if self.callback else {})

    def _client(self, token: str) -> closing[Client]:
        return closing(Client(self.environment, lambda: token, sleep=_give_up))


def _give_up(seconds: float) -> None:
    raise Unavailable("GitHub is not answering.")  # someone is waiting for a page
