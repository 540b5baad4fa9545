"""The project's `mlruns`: its creation, its moves, and upgrades of MLflow."""

import re
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from fusebench.errors import RunError
from fusebench.tracking import local
from fusebench.tracking.backend import Backend
from fusebench.tracking.client import MIGRATIONS
from support import DATA, FUSEBENCH, background, cli, client, cohort, parents, run, runs, write
from tracking_support import artifacts

DATABASE = "mlruns/mlflow.db"


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def sql(statement, database=DATABASE):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


def revision(database=DATABASE):
    return sql("SELECT version_num FROM alembic_version", database)[0][0]


@pytest.fixture
def format_1():
    with tarfile.open(DATA / "format_1" / "mlruns.tar.xz") as archive:
        archive.extractall(filter="data")


@pytest.fixture
def older_schema(format_1):
    """The same runs, as an MLflow of some months before would have stored them."""
    config = Config(MIGRATIONS / "alembic.ini")
    config.set_main_option("script_location", str(MIGRATIONS))
    config.set_main_option("sqlalchemy.url", f"sqlite:///{DATABASE}")
    command.downgrade(config, "-6")
    assert revision() != ScriptDirectory(MIGRATIONS).get_current_head()


def test_a_new_database_is_the_one_that_mlflow_creates():
    """To renew empty_database.sql, write out `sqlite3 own.db .dump`, less the row of `Default`."""

    def schema(database):
        # MLflow's migrations list a table's constraints in an order that varies, and SQLAlchemy 2.0
        # puts a default in brackets.
        entries = sql("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL", database)
        return {name: sorted(re.sub("[,()]", " ", text).split()) for name, text in entries}

    def rows(database):
        tables = sql("SELECT name FROM sqlite_master WHERE type = 'table'", database)
        return {name: len(sql(f"SELECT * FROM {name}", database)) for (name,) in tables}

    Backend.open()
    mlflow.MlflowClient(f"sqlite:///{Path('own.db').absolute()}")
    for facts in (schema, rows, revision):
        assert facts(DATABASE) == facts("own.db")


def test_two_studies_start_at_once_on_a_new_mlruns():
    study = write(cohort())
    command = [*FUSEBENCH, "run", study, "--jobs", 1]
    with (
        background(*command, stdout=subprocess.DEVNULL) as first,
        background(*command, stdout=subprocess.DEVNULL) as second,
    ):
        assert (first.wait(), second.wait()) == (0, 0)
    found = {(parent.data.tags["execution"], parent.info.status) for parent in parents(client())}
    assert found == {("1", "FINISHED"), ("2", "FINISHED")}


def test_a_moved_or_copied_folder_keeps_to_its_own_artifacts(tmp_path, monkeypatch):
    names = ("Zoë (lab) #1 100%", "copy", "moved")
    original, copy, moved = (tmp_path / name for name in names)
    original.mkdir()
    monkeypatch.chdir(original)
    run(cohort(), track=True, resume=True)
    assert list(tmp_path.iterdir()) == [original]
    shutil.copytree(original, copy)
    before = files(original)
    monkeypatch.chdir(copy)
    run(cohort(), track=True, resume=True)
    assert files(original) == before

    shutil.rmtree(original)
    monkeypatch.chdir(copy.rename(moved))
    tracking = Backend.open().client.api
    assert ["report.html" in artifacts(tracking, own) for own in parents(tracking)] == [True, True]
    assert tracking.get_experiment("0").artifact_location == f"{moved.as_uri()}/mlruns/0"


def test_a_folder_that_has_not_moved_is_sent_no_update(format_1, monkeypatch):
    statements, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    updated = []
    for _ in range(2):
        local.open_folder(Path("mlruns").resolve())
        updated.append(any(statement.startswith("UPDATE") for statement in statements))
        statements.clear()
    assert updated == [True, False]


def test_a_move_is_not_followed_into_tables_that_fusebench_does_not_know(format_1):
    local.open_folder(Path("mlruns").resolve())
    sql("ALTER TABLE model_versions RENAME COLUMN storage_location TO place")
    moved = Path("mlruns").rename("moved").resolve()
    before = (moved / "mlflow.db").read_bytes()
    with pytest.raises(RunError, match="Move the folder back"):
        local.open_folder(moved)
    assert (moved / "mlflow.db").read_bytes() == before


def test_mlruns_of_format_1_opens_whole(format_1):
    tracking = Backend.open().client.api
    [parent] = parents(tracking)
    path = tracking.download_artifacts(parent.info.run_id, "leaderboard.csv")
    board = pd.read_csv(path, index_col="method").query("role != 'base model'")
    scores = {own.info.run_name: own.data.metrics["auroc"] for own in runs(tracking)[1:]}
    assert scores == pytest.approx(board.auroc.to_dict())
    run(cohort(int(parent.data.params["n_samples"])), track=True)
    assert len(parents(tracking)) == 2


def test_a_database_of_an_older_schema_is_backed_up_and_migrated(older_schema, caplog):
    old, kept = revision(), sql("SELECT * FROM metrics")
    run(cohort(name="new"), track=True)
    [backup] = Path("mlruns").glob("*.backup")
    assert backup.name in caplog.text
    assert (revision(backup), sql("SELECT * FROM metrics", backup)) == (old, kept)
    for experiment in ("study", "new"):
        [parent] = parents(client(), experiment)
        assert "report.html" in artifacts(client(), parent)


def test_a_migration_that_fails_changes_nothing(older_schema, monkeypatch):
    def half_done(uri):
        sql("DELETE FROM metrics", uri.removeprefix("sqlite:///"))
        raise OSError("No space left on device")

    monkeypatch.setattr(local, "upgrade_database", half_done)
    before = Path(DATABASE).read_bytes()
    with pytest.raises(RunError, match="unchanged: No space left"):
        Backend.open()
    assert Path(DATABASE).read_bytes() == before


def test_a_database_of_a_newer_mlflow_is_left_alone_with_the_remedy(format_1):
    sql("UPDATE alembic_version SET version_num = 'ffffffffffff'")
    before = Path(DATABASE).read_bytes()
    assert "pip install --upgrade mlflow" in cli("ui", status=1).stderr
    assert Path(DATABASE).read_bytes() == before


def test_the_project_s_own_database_is_known_under_its_tracking_uri(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{DATABASE}")
    assert Backend.open().root == Path("mlruns").resolve()


def test_the_ui_creates_no_store_in_the_wrong_folder():
    assert "There are no runs in" in cli("ui", status=2).stderr
    assert list(Path().iterdir()) == []
