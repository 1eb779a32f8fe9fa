"""Who is looking, and what they may see. The state is all in encrypted cookies, so any server can answer."""

import base64
import hmac
import json
import logging
import re
import secrets
import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic, time

from cryptography.fernet import Fernet, InvalidToken
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from mergebot.core.model import Repo
from mergebot.errors import BadToken, MergebotError
from mergebot.github.oauth import OAuth
from mergebot.server.pages.config import PagesConfig
from mergebot.server.pages.openness import TRUSTED
from mergebot.server.services import Installed

log = logging.getLogger(__name__)
LIFE = {"visitor": 8 * 3600, "state": 600}  # seconds; GitHub's token and its code last as long
RECHECK = 300
_RECHECK_AFTER_FAULT = 15
_REMEMBERED = 1000
_PAGE = re.compile(r"/\w[\w-]*/(?!\.\.?(?:/|$))[\w.-]+(?:/pull/\d+|/flaky)?/?", re.A)


@dataclass(frozen=True)
class Visitor:
    login: str
    token: str = field(repr=False)


@dataclass(frozen=True)
class _Access:
    can_read: bool
    until: float


def wanted_page(callback: Request) -> str:
    """Gives the page that the visitor had asked for, also after a sign-in that failed."""
    return _own_page("/" + callback.query_params.get("state", "").partition("/")[2])


def _own_page(path: str) -> str:
    return path if len(path) < 200 and _PAGE.fullmatch(path) else "/"


class SignIn:
    def __init__(self, config: PagesConfig, oauth: OAuth) -> None:
        self._config, self._oauth = config, oauth
        secret = oauth.client_secret.encode(errors="surrogateescape")
        self._seals = {
            kind: Fernet(base64.urlsafe_b64encode(hmac.digest(secret, f"mergebot {kind} cookie".encode(), "sha256")))
            for kind in LIFE
        }
        # By token and repository id; None once the token is revoked.
        self._access: OrderedDict[str, dict[int, _Access] | None] = OrderedDict()
        self._lock = threading.Lock()

    def start(self, request: Request) -> Response:
        # The page is part of the state, which GitHub sends back even when the cookie has expired.
        state = secrets.token_urlsafe() + _own_page(request.query_params.get("next", ""))
        verifier = secrets.token_urlsafe()
        response = RedirectResponse(self._oauth.authorize_url(state, verifier), 303)
        self._write(request, response, "state", [state, verifier])
        return response

    def finish(self, request: Request) -> Response:
        """Raises MergebotError with words for the visitor."""
        query, began = request.query_params, self._read(request, "state")
        if not began or not hmac.compare_digest(began[0].encode(), query.get("state", "").encode()):
            raise MergebotError("This sign-in was not started in this browser, or is over ten minutes old.")
        if "code" not in query:
            raise MergebotError("GitHub did not grant the sign-in.")
        token = self._oauth.token_for(query["code"], began[1])
        response = RedirectResponse(self._config.root + wanted_page(request), 303)
        self._write(request, response, "visitor", [self._oauth.login_of(token), token])
        self._write(request, response, "state", None)
        return response

    def end(self, request: Request) -> Response:
        response = RedirectResponse(f"{self._config.root}/", 303)
        if self._read(request, "visitor"):  # another site's form comes without the cookie, and so changes nothing
            self._write(request, response, "visitor", None)
        return response

    def visitor(self, request: Request) -> Visitor | None:
        found = self._read(request, "visitor")
        return Visitor(*found) if found else None

    def readable(self, visitor: Visitor, repos: Sequence[Installed]) -> frozenset[int] | None:
        """Gives the ids of those that the visitor can read, or None if the sign-in was revoked."""
        with self._lock:
            known = self._access.get(visitor.token, {})
        if known is None:
            return None
        now = monotonic()
        known = {id_: access for id_, access in known.items() if access.until >= now}
        if due := {installed.id: installed.repo for installed in repos if installed.id not in known}:
            answers = self._ask(visitor, due)
            known = None if answers is None else known | answers
            with self._lock:
                self._access[visitor.token] = known
                self._access.move_to_end(visitor.token)
                if len(self._access) > _REMEMBERED:
                    self._access.popitem(last=False)
        return None if known is None else frozenset(id_ for id_, access in known.items() if access.can_read)

    def _ask(self, visitor: Visitor, repos: Mapping[int, Repo]) -> dict[int, _Access] | None:
        asked_at = monotonic()
        try:
            privacy = self._oauth.readable(visitor.token, repos)
        except BadToken:
            return None
        except MergebotError as error:
            log.warning("Could not check what %s can read: %s", visitor.login, error)
            return dict.fromkeys(repos, _Access(False, monotonic() + _RECHECK_AFTER_FAULT))
        # Any account can read a public repository, so that answer is worth nothing once it turns private.
        lasts = {id_: RECHECK if privacy.get(id_, True) else TRUSTED for id_ in repos}
        return {id_: _Access(id_ in privacy, asked_at + lasts[id_]) for id_ in repos}

    def _is_secure(self, request: Request) -> bool:
        return (self._config.public_url or request.url.scheme).startswith("https")

    def _name(self, request: Request, kind: str) -> str:
        """Browsers let no other host of the domain set a cookie with this prefix."""
        return f"{'__Host-' * self._is_secure(request)}mergebot-{kind}"

    def _read(self, request: Request, kind: str) -> list[str] | None:
        sealed = request.cookies.get(self._name(request, kind), "").encode()
        try:
            return list(json.loads(self._seals[kind].decrypt_at_time(sealed, LIFE[kind], int(time()))))
        except InvalidToken:
            return None

    def _write(self, request: Request, response: Response, kind: str, values: list[str] | None) -> None:
        sealed = self._seals[kind].encrypt_at_time(json.dumps(values).encode(), int(time())).decode() if values else ""
        name, secure = self._name(request, kind), self._is_secure(request)
        response.set_cookie(name, sealed, LIFE[kind] if values else 0, secure=secure, httponly=True, samesite="lax")
