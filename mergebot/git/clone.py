"""A bare, blobless clone. There is no work tree, so nothing from a pull request is ever run."""

import base64
import os
import re
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from mergebot.core.text import one_line
from mergebot.errors import ApiRefused, MergebotError, Unavailable

OLDEST_GIT = (2, 39)
_TIMEOUT = 3600  # seconds; a stalled transfer ends sooner, by http.lowSpeedTime
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")
_CONFIG = {
    "core.attributesFile": os.devnull,
    "core.hooksPath": os.devnull,
    "credential.helper": "",
    "fetch.unpackLimit": "1",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.followRedirects": "false",  # the token's header would follow too
    "http.lowSpeedLimit": "100",
    "http.lowSpeedTime": "300",
    "commit.gpgSign": "false",
    "protocol.version": "2",
}


class GitError(Unavailable):
    def __init__(self, command: str, stderr: str) -> None:
        self.stderr = stderr
        super().__init__(f"git {command} failed: {one_line(stderr, 500)}")


class Missing(GitError):
    """GitHub does not have a branch or commit that was asked for."""


def version() -> tuple[int, int]:
    """Raises MergebotError if git is absent or too old."""
    if not shutil.which("git"):
        raise MergebotError("git is not installed. mergebot needs git 2.39 or later.")
    printed = subprocess.run(["git", "version"], capture_output=True, text=True).stdout
    major, minor = map(int, re.findall(r"\d+", printed)[:2])
    if (major, minor) < OLDEST_GIT:
        raise MergebotError(f"mergebot needs git 2.39 or later, and this is {printed.strip()}.")
    return major, minor


class Clone:
    """Several processes may share one, and any may be killed: it holds only objects, and no lock is ever needed."""

    def __init__(self, path: Path, url: str, token: Callable[[], str], ca_bundle: str | None = None) -> None:
        self.path, self.url, self._token = path, url, token
        self._memo: dict[tuple[str | None, ...], str] = {}
        self._present: set[str] = set()
        self._gone: set[str] = set()
        kept = {key: value for key, value in os.environ.items() if not key.startswith("GIT_") or "SSL" in key}
        self._environ = ({"GIT_SSL_CAINFO": ca_bundle} if ca_bundle else {}) | kept
        self._environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        self._environ |= {"GIT_ATTR_NOSYSTEM": "1"}
        self._environ |= {"GIT_DIR": str(path), "GIT_LITERAL_PATHSPECS": "1", "GIT_ASKPASS": "", "SSH_ASKPASS": ""}
        if not path.exists():
            self._create()
        path.touch()  # its age tells a pruner when it was last used

    def _create(self) -> None:
        version()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            fresh = Path(tempfile.mkdtemp(dir=self.path.parent, prefix=".new-"))
        except OSError as error:
            raise MergebotError(f"Cannot write the cache ({error}). Set MERGEBOT_CACHE_DIR.") from None
        self.run("init", "--bare", "--quiet", "--template=", env={"GIT_DIR": str(fresh)})
        with open(fresh / "config", "a") as config:
            config.write('[core]\nrepositoryFormatVersion = 1\n[remote "origin"]\n')
            config.write("promisor = true\npartialCloneFilter = blob:none\n")
        try:
            fresh.rename(self.path)
        except OSError:  # another process got there first
            shutil.rmtree(fresh)

    def attempt(
        self,
        *args: str,
        stdin: str | None = None,
        env: Mapping[str, str] = {},
        config: Mapping[str, str] = {},
        cwd: Path | None = None,
    ) -> subprocess.CompletedProcess[str]:
        # Any command may fetch a missing blob, so each gets the token: in the environment, never in a file or argument.
        basic = base64.b64encode(f"x-access-token:{self._token()}".encode()).decode()
        origin = "/".join(self.url.split("/")[:3])
        every = _CONFIG | {
            "remote.origin.url": self.url,
            f"http.{origin}/.extraHeader": f"Authorization: Basic {basic}",
        }
        environ = self._environ | dict(env) | {"GIT_CONFIG_COUNT": str(len(every | dict(config)))}
        for n, (key, value) in enumerate((every | dict(config)).items()):
            environ |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
        raw = (stdin or "").encode(errors="surrogateescape")
        cwd = cwd or self.path.parent
        try:
            done = subprocess.run(
                ["git", *args], input=raw, env=environ, cwd=cwd, capture_output=True, timeout=_TIMEOUT
            )
        except subprocess.TimeoutExpired:
            raise GitError(args[0], "it took more than an hour") from None
        output = done.stdout.decode(errors="surrogateescape")
        return subprocess.CompletedProcess(args, done.returncode, output, done.stderr.decode(errors="replace"))

    def run(self, *args: str, stdin: str | None = None, env: Mapping[str, str] = {}, ok: Sequence[int] = (0,)) -> str:
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.returncode not in ok:
            raise GitError(args[0], done.stderr)
        return done.stdout

    def ask(self, *args: str, stdin: str | None = None, env: Mapping[str, str] = {}, ok: Sequence[int] = (0,)) -> str:
        """For questions about objects named by id, whose answers never change."""
        if (stdin, *args) not in self._memo:
            self._memo[(stdin, *args)] = self.run(*args, stdin=stdin, env=env, ok=ok)
        return self._memo[(stdin, *args)]

    def absent(self, ids: Iterable[str]) -> list[str]:
        """The commits and blobs that are not here yet. This does not fetch."""
        unsure = [each for each in dict.fromkeys(ids) if each not in self._present]
        if unsure:
            flags = ("--missing=allow-any", "--ignore-missing", "--no-walk", "--objects", "--filter=tree:0")
            self._present.update(self.run("rev-list", *flags, "--stdin", stdin="\n".join(unsure) + "\n").split())
        return [each for each in unsure if each not in self._present]

    def fetch(self, ids: Iterable[str] = (), branches: Sequence[str] = (), trunk: str | None = None) -> list[str]:
        """Fetches what is absent in one exchange, and returns the branches' tips. Raises Missing."""
        wanted = self.absent([*ids, *filter(None, [trunk])])
        scratch = [f"refs/fetched/{uuid.uuid4().hex}" for _ in branches]
        specs = [f"+refs/heads/{branch}:{ref}" for branch, ref in zip(branches, scratch, strict=True)]
        self._download([*wanted, *specs], {})
        self._present.update(wanted)
        tips = self.run("rev-parse", *scratch).split() if scratch else []
        if scratch:
            self.attempt("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in scratch))
        if trunk in wanted:  # only a hint that makes the next fetch small, so a stale lock on it does no harm
            self.attempt("update-ref", "refs/trunk", str(trunk))
        return tips

    def fetch_surviving(self, ids: Iterable[str]) -> list[str]:
        """Fetches commits that GitHub may have dropped, such as former heads. Returns those that it has not."""
        wanted = [sha for sha in dict.fromkeys(ids) if sha not in self._gone]
        try:
            self.fetch(wanted)
        except Missing:
            if len(wanted) == 1:
                self._gone.update(wanted)
                return []
            half = len(wanted) // 2
            return self.fetch_surviving(wanted[:half]) + self.fetch_surviving(wanted[half:])
        return wanted

    def branches(self) -> dict[str, str]:
        """Lists every branch on GitHub, with its tip, in one exchange."""
        rows = re.findall(r"^(\w+)\trefs/heads/(.*)$", self.run("ls-remote", "--heads", "origin"), re.M)
        return {name: sha for sha, name in rows}

    def fetch_blobs(self, ids: Iterable[str]) -> None:
        wanted = self.absent(ids)
        self._download(wanted, {"fetch.negotiationAlgorithm": "noop"})
        self._present.update(wanted)

    def _download(self, specs: Sequence[str], config: Mapping[str, str]) -> None:
        if not specs:
            return
        done = self.attempt(*_FETCH, "--stdin", "origin", stdin="\n".join(specs) + "\n", config=config)
        if re.search("returned error: 40[34]|repository '.*' not found", done.stderr):
            raise ApiRefused(403, one_line(done.stderr, 500), "The token needs the Contents permission.")
        if done.returncode:
            gone = re.search("couldn't find remote ref|not our ref|unadvertised object", done.stderr)
            raise (Missing if gone else GitError)("fetch", done.stderr)
