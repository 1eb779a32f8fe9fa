"""The sandbox's whole state: its clock, accounts, tokens, repositories and webhook events."""

import functools
import hashlib
import hmac
import json
import secrets
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from mergebot.sandbox import payloads
from mergebot.sandbox.clock import Clock
from mergebot.sandbox.model import Account, App, Installation, Json, N, Node, Refusal, Repo, Viewer
from mergebot.sandbox.objects import Objects

GIT_CONFIG = """\
[core]
\tbare = true
\tfsync = none
[gc]
\tauto = 0
[uploadpack]
\tallowFilter = true
\tallowAnySHA1InWant = true
[receive]
\tautogc = false
\thideRefs = refs/pull
"""
PERMISSIONS = dict.fromkeys(
    ("actions", "checks", "contents", "issues", "pull_requests", "workflows"), "write"
) | dict.fromkeys(("administration", "members", "metadata", "statuses"), "read")


@dataclass(frozen=True)
class Event:
    name: str
    payload: Json
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def delivery(self, secret: str) -> tuple[dict[str, str], bytes]:
        """The headers and body of this event as a webhook."""
        body = json.dumps(self.payload).encode()
        return {
            "Content-Type": "application/json",
            "X-GitHub-Event": self.name,
            "X-GitHub-Delivery": self.id,
            "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest(),
        }, body


@functools.cache
def app_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def app_key_pem() -> str:
    """The App's private key, as GitHub hands it out."""
    encoding, form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return app_key().private_bytes(encoding, form, serialization.NoEncryption()).decode()


class Hub:
    """Hold `lock` to change anything."""

    def __init__(self, root: Path, url: str, logs_url: str) -> None:
        self.root, self.url, self.logs_url = root, url, logs_url
        self.lock = threading.RLock()
        self.clock = Clock()
        self.nodes: dict[str, Node] = {}
        self.accounts: dict[str, Account] = {}
        self.repos: dict[str, Repo] = {}
        self.apps: dict[str, App] = {}
        self.installations: dict[Account, Installation] = {}
        self.tokens: dict[str, Viewer] = {}
        self.events: list[Event] = []
        self.listeners: list[Callable[[Event], None]] = []  # called with the lock held: hand the event on, quickly
        self.quota = 5000  # what replies report as left; it is not counted down, and at 0 requests are refused
        self.mutations_at_once: int | None = None  # the rest of a request's mutations meet the resource limit
        self.private_mode = False  # an Enterprise Server on which even public repositories need an account
        self.app = self.app_named("mergebot")
        self.app.permissions = dict(PERMISSIONS)

    def keep(self, node: N) -> N:
        self.nodes[node.node_id] = node
        return node

    def find(self, kind: type[N], id: int | str) -> N:
        node = self.nodes.get(f"{kind.__name__}_{id}")
        if not isinstance(node, kind):
            raise Refusal(404, "Not Found")
        return node

    def account(self, login: str, kind: str = "User") -> Account:
        """The account of that name, made on first use."""
        if login.lower() not in self.accounts:
            self.accounts[login.lower()] = self.keep(Account(login, "Bot" if login.endswith("[bot]") else kind))
        return self.accounts[login.lower()]

    def app_named(self, slug: str) -> App:
        if slug not in self.apps:
            app_id = 15368 if slug == "github-actions" else 1000 + len(self.apps)
            self.apps[slug] = self.keep(App(slug, self.account(f"{slug}[bot]"), id=app_id))
        return self.apps[slug]

    def create_repo(self, full_name: str, *, default_branch: str = "main", parent: Repo | None = None) -> Repo:
        owner, name = full_name.split("/")
        path = self.root / owner / f"{name}.git"
        if path.exists():  # a renamed repository keeps its folder
            path = path.with_name(f"{name}-{uuid.uuid4().hex}.git")
        (path / "refs").mkdir(parents=True)
        (path / "config").write_text(GIT_CONFIG)
        (path / "HEAD").write_text(f"ref: refs/heads/{default_branch}\n")
        if parent:
            (path / "objects").symlink_to(parent.path / "objects")
        else:
            (path / "objects" / "pack").mkdir(parents=True)
        objects = parent.objects if parent else Objects(path)
        repo = Repo(self, self.account(owner, "Organization"), name, path, objects, default_branch, parent=parent)
        repo.roles[repo.owner] = "admin"
        self.repos[full_name.lower()] = self.keep(repo)
        return repo

    def repo(self, full_name: str, viewer: Viewer | None) -> Repo:
        repo = self.repos.get(full_name.lower())
        if not repo or (repo.private and not (viewer and viewer.has("read", repo))):
            raise Refusal(404, f"Could not resolve to a Repository with the name '{full_name}'.")
        if self.private_mode and viewer is None and not repo.anonymous_git:
            raise Refusal(401, "Must authenticate to access this API.")
        return repo

    def rename(self, repo: Repo, full_name: str) -> None:
        """The old name leads to it until another repository takes that."""
        owner, repo.name = full_name.split("/")
        repo.owner = self.account(owner, "Organization")
        self.repos[full_name.lower()] = repo

    def install(self, repo: Repo) -> None:
        """Give the App a repository. Each owner has one installation."""
        if repo.owner not in self.installations:
            self.installations[repo.owner] = self.keep(Installation(repo.owner))
        self.installations[repo.owner].repos.append(repo)

    def installation(self, repo: Repo) -> Installation | None:
        found = self.installations.get(repo.owner)
        return found if found and repo in found.repos else None

    def user_token(self, login: str) -> str:
        token = f"ghp_{secrets.token_hex(18)}"
        self.tokens[token] = Viewer(self, self.account(login))
        return token

    def installation_token(self, installation: Installation) -> str:
        token = f"ghs_{secrets.token_hex(40)}"
        self.tokens[token] = Viewer(self, self.app.bot, installation, self.clock.now() + 3600)
        return token

    def viewer(self, token: str) -> Viewer:
        viewer = self.tokens.get(token)
        if not viewer or (viewer.expires_at and viewer.expires_at <= self.clock.now()):
            raise Refusal(401, "Bad credentials")
        return viewer

    def emit(self, name: str, repo: Repo, sender: Account, /, **payload: object) -> None:
        if installation := self.installation(repo):
            common = {"repository": payloads.repo(repo), "sender": payloads.account(sender)}
            event = Event(name, {**payload, **common, "installation": {"id": installation.id}})
            self.events.append(event)
            for listener in self.listeners:
                listener(event)

    def close(self) -> None:
        for repo in self.repos.values():
            repo.objects.close()
