"""The project's `mlruns` folder: created quickly, migrated safely, and kept whole when it moves."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from alembic.script import ScriptDirectory
from filelock import FileLock
from sqlalchemy import URL, make_url

from fusebench.errors import RunError
from fusebench.tracking.client import MIGRATIONS, upgrade_database

DATABASE = "mlflow.db"
EMPTY = Path(__file__).with_name("empty_database.sql")
"""A database as MLflow creates it. MLflow itself takes a second, replaying every migration."""
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
"""Where MLflow stores absolute paths."""

log = logging.getLogger("fusebench")


def lock(root: Path) -> FileLock:
    return FileLock(root / "mlflow.lock")


def artifact_location(root: Path, experiment: str) -> str:
    return (root / "artifacts" / sha256(experiment.encode()).hexdigest()[:12]).as_uri()


def is_database_of(root: Path, uri: str) -> bool:
    if not uri.startswith("sqlite:///"):
        return False
    return Path(make_url(uri).database or "").resolve() == (root / DATABASE).resolve()


def open_folder(root: Path) -> str:
    """The tracking URI of `root`, whose database then has the installed MLflow's schema."""
    database = root / DATABASE
    uri = _uri(database)
    root.mkdir(parents=True, exist_ok=True)
    with lock(root):
        newest_first = [script.revision for script in ScriptDirectory(MIGRATIONS).walk_revisions()]
        try:
            if not database.exists() or not database.stat().st_size:
                _create(database, newest_first[0])
            with _connect(database) as connection:
                revision = _revision(connection)
                if revision not in newest_first:
                    raise RunError(
                        f"{database} was written by a newer MLflow than the one installed. "
                        "Upgrade it: pip install --upgrade mlflow"
                    )
                if revision != newest_first[0]:
                    _migrate(connection, database.with_name(f"{DATABASE}.{revision}.backup"))
                _follow_move(connection, root)
        except sqlite3.Error as error:
            raise RunError(
                f"{database} cannot be used: {error}. If it is damaged, restore it from a backup, "
                f"or move {root.name} aside to start a new one."
            ) from error
    return uri


def _uri(database: Path) -> str:
    # SQLAlchemy 2.1 decodes a path's percent signs and 2.0 does not, so each spells it its way.
    uri = URL.create("sqlite", database=database.as_posix()).render_as_string()
    if make_url(uri).database != database.as_posix():
        raise RunError(
            f"This SQLAlchemy cannot open {database}, for the characters in its path. "
            "Upgrade it: pip install --upgrade sqlalchemy"
        )
    return uri


def _connect(database: Path | str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(database, timeout=60))


def _revision(connection: sqlite3.Connection) -> str:
    return str(connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])


def _create(database: Path, revision: str) -> None:
    """It is written in one transaction, so a run that is killed leaves an empty file at worst."""
    with _connect(":memory:") as empty, _connect(database) as new:
        empty.executescript(EMPTY.read_text("utf-8"))
        if _revision(empty) == revision:
            empty.backup(new)
        else:
            with _upgraded(empty) as upgraded:
                upgraded.backup(new)


def _migrate(connection: sqlite3.Connection, backup: Path) -> None:
    """A copy is migrated and written back in one transaction, so a failure changes nothing."""
    with _upgraded(connection) as upgraded, _connect(backup) as kept:
        connection.backup(kept)
        upgraded.backup(connection)
    log.warning("Migrated MLflow's database to the installed version. The old one is %s.", backup)


@contextmanager
def _upgraded(original: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as aside:
        path = Path(aside, DATABASE)
        with _connect(path) as copy:
            original.backup(copy)
            try:
                upgrade_database(_uri(path))
            except Exception as error:
                cause = str(error).partition("\n")[0]
                raise RunError(
                    f"MLflow could not migrate its database, which is unchanged: {cause}. "
                    "Go back to the MLflow that wrote it, or move mlruns aside to start a new one."
                ) from error
            yield copy


def _follow_move(connection: sqlite3.Connection, root: Path) -> None:
    """Point a folder that was moved or copied at its own artifacts. Any other is only read."""
    locations = connection.execute("SELECT artifact_location FROM experiments").fetchall()
    found = (re.fullmatch(r"(file:.*)/artifacts/[0-9a-f]{12}", row[0] or "") for row in locations)
    earlier = {match[1] for match in found if match} - {root.as_uri()}
    if not earlier:
        return
    column_of = "SELECT 1 FROM pragma_table_info(?) WHERE name = ?"
    if not all(connection.execute(column_of, place).fetchone() for place in PATH_COLUMNS):
        raise RunError(
            f"{root} has moved, and this MLflow stores its paths in a way that fusebench does not "
            "know. Move the folder back, or upgrade fusebench."
        )
    # MLflow gives its `Default` experiment a plain path, where fusebench's have a URI.
    prefixes = [*earlier, *(unquote(uri.removeprefix("file://")) for uri in earlier)]
    with connection:
        for old in prefixes:
            for table, column in PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{old}/", "new": f"{root.as_uri()}/"},
                )
