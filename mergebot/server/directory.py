"""The repositories that the App is installed on."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from mergebot.core.model import Repo
from mergebot.github.app import Listed
from mergebot.server import inbox
from mergebot.server.database import insert, outlooks, repos, wakes
from mergebot.server.services import Installed


@dataclass(frozen=True)
class RepoEntry:
    """What a job needs to know of its repository."""

    repo: Repo
    installation: int
    heard_at: float
    swept_at: datetime | None


class Directory:
    def __init__(self, engine: sa.Engine, server: str) -> None:
        self._engine, self._server = engine, server

    def installed(self) -> list[Installed]:
        with self._engine.connect() as db:
            return [
                Installed(
                    id=inbox.id_in(row.subject),
                    repo=Repo(row.owner, row.name, self._server),
                    is_private=row.private_at is not None,
                    installation=row.installation,
                )
                for row in db.execute(sa.select(repos).order_by(repos.c.owner, repos.c.name))
            ]

    def entry(self, subject: str) -> RepoEntry | None:
        with self._engine.connect() as db:
            row = db.execute(sa.select(repos).where(repos.c.subject == subject)).first()
        if row is None:
            return None
        swept_at = datetime.fromtimestamp(row.swept_at, UTC) if row.swept_at else None
        return RepoEntry(Repo(row.owner, row.name, self._server), row.installation, row.heard_at, swept_at)

    def size(self, installation: int) -> int:
        with self._engine.connect() as db:
            return db.scalar(sa.select(sa.func.count()).where(repos.c.installation == installation)) or 0

    def note_private(self, subject: str) -> None:
        self._set(repos.c.subject == subject, private_at=time.time())

    def note_sweep(self, subject: str, started: datetime) -> None:
        self._set(repos.c.subject == subject, swept_at=started.timestamp())

    def note_rate_limit(self, installation: int, seconds: float) -> None:
        """Pauses the whole installation: the quota is shared, and GitHub bans an App that keeps trying."""
        self._set(repos.c.installation == installation, limited_until=time.time() + seconds)

    def _set(self, which: sa.ColumnElement[bool], **values: float) -> None:
        with self._engine.begin() as db:
            db.execute(repos.update().where(which).values(values))

    def set_installations(self, ids: Collection[int], listed_at: float) -> None:
        """Stores a listing of the App's installations, and drops the repositories of any other."""
        subjects = [inbox.installation_subject(id_) for id_ in ids]
        with self._engine.begin() as db:
            _drop_unlisted(db, repos.c.installation.not_in(ids), listed_at)
            gone = wakes.c.subject.startswith("installation:"), wakes.c.subject.not_in(subjects)
            db.execute(wakes.delete().where(*gone, wakes.c.heard_at <= listed_at))
            inbox.start_sweeping(db, subjects)

    def set_repositories(self, installation: int, listed: Sequence[Listed], listed_at: float) -> None:
        """Stores a listing that began at `listed_at`. What a webhook said after that is newer, and stands."""
        rows = {
            inbox.repo_subject(found.id): {
                "subject": inbox.repo_subject(found.id),
                "owner": found.repo.owner,
                "name": found.repo.name,
                "installation": installation,
                "private_at": listed_at if found.is_private else None,
            }
            for found in listed
        }
        with self._engine.begin() as db:
            if rows:
                add = insert(db.dialect.name, repos)
                changes = {name: add.excluded[name] for name in ("owner", "name", "installation")}
                changes["private_at"] = sa.case(
                    (repos.c.private_at > listed_at, repos.c.private_at), else_=add.excluded.private_at
                )
                upsert = add.on_conflict_do_update(index_elements=[repos.c.subject], set_=changes)
                db.execute(upsert, [rows[subject] for subject in sorted(rows)])
            _drop_unlisted(db, (repos.c.installation == installation) & repos.c.subject.not_in(list(rows)), listed_at)
            inbox.start_sweeping(db, rows)

    def drop_wakes(self, subject: str) -> None:
        """Deletes the wake-ups of a repository that is gone."""
        known = sa.exists().where(repos.c.subject == subject)
        with self._engine.begin() as db:
            db.execute(wakes.delete().where(wakes.c.subject == subject, ~known))


def _drop_unlisted(db: sa.Connection, unlisted: sa.ColumnElement[bool], listed_at: float) -> None:
    """Forgets unlisted repositories. One that may hold a command is only hidden: a listing can lag, or skip a row."""
    db.execute(repos.update().where(unlisted).values(private_at=listed_at))
    may_hold_command = sa.select(wakes.c.subject).where(wakes.c.kind == "threads")
    db.execute(repos.delete().where(unlisted, repos.c.heard_at < listed_at, repos.c.subject.not_in(may_hold_command)))
    db.execute(outlooks.delete().where(outlooks.c.subject.not_in(sa.select(repos.c.subject))))
