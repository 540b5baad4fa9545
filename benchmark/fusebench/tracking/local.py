"""The `mlruns` folder: created safely, and kept whole when it is moved or copied."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from filelock import FileLock

FOLDER = "mlruns"
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
"""Where MLflow stores absolute paths."""


def artifact_location(root: Path, experiment: str) -> str:
    return (root / "artifacts" / sha256(experiment.encode()).hexdigest()[:12]).as_uri()


def open_folder(root: Path, create: Callable[[str], object]) -> str:
    """The tracking URI of `root`. `create(uri)` must set up a new database."""
    root.mkdir(parents=True, exist_ok=True)
    database = root / "mlflow.db"
    with FileLock(root / "mlflow.lock"):
        if not database.exists():
            # Built aside and renamed, so that a run killed half way leaves no broken database.
            with TemporaryDirectory(ignore_cleanup_errors=True) as aside:
                create(_uri(built := Path(aside, database.name)))
                (partial := database.with_suffix(".new")).unlink(missing_ok=True)
                with closing(sqlite3.connect(built)) as connection:
                    connection.execute("VACUUM INTO ?", [str(partial)])
                partial.replace(database)
        _follow_move(database, root.as_uri())
    return _uri(database)


def _uri(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix(), safe='/: ')}"


def _follow_move(database: Path, here: str) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        locations = connection.execute("SELECT artifact_location FROM experiments").fetchall()
        found = (
            re.fullmatch(r"(file:.*)/artifacts/[0-9a-f]{12}", location or "")
            for (location,) in locations
        )
        for old in {match[1] for match in found if match} - {here}:
            for table, column in PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{old}/artifacts/", "new": f"{here}/artifacts/"},
                )
        default = f"{here}/0"  # MLflow's own experiment, which it places by the working directory
        connection.execute(
            "UPDATE experiments SET artifact_location = ?1 "
            "WHERE experiment_id = 0 AND artifact_location != ?1",
            [default],
        )
