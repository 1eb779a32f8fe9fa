"""The server's own tables, beside those of DBOS. They hold where to look, never what is true of a merge."""

import contextlib
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from mergebot.core.text import one_line
from mergebot.errors import MergebotError

VERSION = 2  # of these tables
LOCK_NAMESPACE = 0x6D626F74  # the first key of our advisory locks on PostgreSQL
_URL_HELP = (
    "MERGEBOT_DATABASE_URL must look like sqlite:////path/to/mergebot.db or postgresql://USER:PASSWORD@HOST/NAME."
)

_tables = sa.MetaData()
schema = sa.Table("mergebot_schema", _tables, sa.Column("version", sa.Integer, primary_key=True, autoincrement=False))
repos = sa.Table(
    "mergebot_repos",
    _tables,
    sa.Column("subject", sa.Text, primary_key=True),  # by GitHub's id, which outlives a rename
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("installation", sa.BigInteger, nullable=False, index=True),
    sa.Column("private_at", sa.Double),  # when it was last said to be private; null if it is public
    sa.Column("heard_at", sa.Double, nullable=False, default=0),  # its last webhook
    sa.Column("swept_at", sa.Double),  # the start of its last complete sweep, by GitHub's clock
    sa.Column("limited_until", sa.Double, nullable=False, default=0),  # the end of a rate limit
)
wakes = sa.Table(
    "mergebot_wakes",
    _tables,
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True, index=True),  # a field of Wake, or "statuses"
    sa.Column("value", sa.Text, primary_key=True),  # JSON: one member of that field
    sa.Column("stamp", sa.Text, nullable=False),  # new with each event, so a job can tell that one came meanwhile
    sa.Column("delivery", sa.Text),  # the id of the latest
    sa.Column("heard_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False, index=True),
    sa.Column("again_at", sa.Double),  # when the events are due that came since a job took it
    sa.Column("failures", sa.Integer, nullable=False, default=0),
    sa.Index("mergebot_wakes_by_subject", "subject", "due_at"),
)
running = sa.Table(
    "mergebot_running",  # checks, on the heads of pull requests
    _tables,
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("head", sa.Text, primary_key=True),
    sa.Column("pull", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("run", sa.BigInteger, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
    sa.Column("ended_at", sa.Double),  # when its event said so
    sa.Index("mergebot_running_by_pull", "subject", "pull"),
)
outlooks = sa.Table(
    "mergebot_outlooks",
    _tables,
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("facts", sa.Text, nullable=False),  # JSON: an Outlook
    sa.Column("trunk_news_at", sa.Double, nullable=False, default=0),  # the last check event on trunk
)
allowances = sa.Table(
    "mergebot_allowances",
    _tables,
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("full_at", sa.Double, nullable=False),
)


def connect(text: str) -> sa.Engine:
    """Opens the database, and creates its tables if it is new. Errors leave out the URL, which may hold a password."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise MergebotError(_URL_HELP) from None
    if url.get_backend_name() not in ("sqlite", "postgres", "postgresql") or url.database in (None, "", ":memory:"):
        raise MergebotError(_URL_HELP)
    if url.get_backend_name() != "sqlite" and "@" in f"{url.host}{url.database}":  # errors would show part of it
        raise MergebotError(f"{_URL_HELP} Write an @ in the password as %40.")
    try:
        engine = _sqlite(url) if url.get_backend_name() == "sqlite" else _postgres(url)
        with engine.begin() as db:
            _create_or_check_tables(db)
    except (OSError, sa.exc.DBAPIError) as error:
        raise MergebotError(f"Cannot open the database: {error_text(error)}. Check MERGEBOT_DATABASE_URL.") from None
    return engine


def try_writing(engine: sa.Engine) -> None:
    """Fails on a database that is full or read-only, which still answers reads."""
    with engine.begin() as db:
        db.execute(schema.insert().values(version=0))
        db.execute(schema.delete().where(schema.c.version == 0))


def error_text(error: Exception) -> str:
    """Returns the driver's message, without the statement."""
    return one_line(str(getattr(error, "orig", error)), 300)


def _sqlite(url: sa.URL) -> sa.Engine:
    path = Path(str(url.database)).expanduser().absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)  # it names private repositories
    engine = sa.create_engine(url.set(database=str(path)), connect_args={"timeout": 30}, max_overflow=-1)
    with engine.connect() as db:
        db.exec_driver_sql("PRAGMA journal_mode=WAL")
    return engine


def _postgres(url: sa.URL) -> sa.Engine:
    timeouts = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 25_000}
    engine = sa.create_engine(url.set(drivername="postgresql+psycopg"), connect_args=timeouts, pool_pre_ping=True)

    @sa.event.listens_for(engine, "connect")
    def limit_locks(connection: Any, _: object) -> None:
        # A machine that vanishes inside a transaction would hold its rows, and so all intake, for two hours.
        connection.execute("SET idle_in_transaction_session_timeout = '15s'")
        connection.commit()

    return engine


def _create_or_check_tables(db: sa.Connection) -> None:
    if db.dialect.name == "sqlite":
        db.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(LOCK_NAMESPACE, 0)))  # servers may start together
    schema.create(db, checkfirst=True)
    found = db.scalar(sa.select(schema.c.version))
    if found in (None, 1):  # format 2 only adds tables
        _tables.create_all(db)
        db.execute(schema.delete())
        db.execute(schema.insert().values(version=VERSION))
    elif found != VERSION:
        raise MergebotError(
            f"The database has format {found}, and this mergebot reads format {VERSION}. "
            "Upgrade mergebot, or point MERGEBOT_DATABASE_URL at an empty database."
        )


def insert(dialect: str, table: sa.Table) -> Any:
    """Makes an INSERT that has the ON CONFLICT clauses."""
    return (sqlite if dialect == "sqlite" else postgresql).insert(table)
