"""MLflow's UI, on loopback."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from fusebench.errors import InputError, RunError
from fusebench.tracking import links, local
from fusebench.tracking.backend import Backend, project_folder
from fusebench.tracking.client import PARENT
from fusebench.tracking.session import plain_faults

HOST = "127.0.0.1"
OWN_PAGES = {"leaderboard": "index.html", "validation": "report.html"}
"""For runs that are no study's, by role: the artifact that shows their results."""


def serve(port: int, announce: Callable[[str], None]) -> None:
    """Run MLflow's UI until interrupted, and `announce` the links to the runs once it is up."""
    root = project_folder()
    if root and not (root / local.DATABASE).exists():
        raise InputError(
            f"There are no runs in {root.parent}. Start this in the folder where you ran the "
            "study, which holds `mlruns`, or set MLFLOW_TRACKING_URI."
        )
    with plain_faults("The runs cannot be read from", "Put that right and try again."):
        backend = Backend.open()
        pages = _pages(backend)

    def invitation(address: str) -> str:
        return "\n".join(f"{words} {address.rstrip('/')}/{page}" for words, page in pages.items())

    if backend.uri.startswith("databricks"):
        announce("The runs are in your Databricks workspace, under Experiments.")
    elif backend.uri.startswith(("http://", "https://")):  # that server has its own UI
        announce(invitation(re.sub(r"//[^/]*@", "//", backend.uri)))
    else:
        _run_server(backend, port, lambda: announce(invitation(f"http://{HOST}:{port}")))


def _pages(backend: Backend) -> dict[str, str]:
    """Where the latest results are, each page after the words that announce it."""
    experiments = {own.experiment_id: own for own in backend.client.experiments()}
    latest = backend.client.runs(list(experiments), "", most=1)
    if not latest:
        return {"Open": links.EXPERIMENTS_PAGE}
    run, tags = latest[0].info, latest[0].data.tags
    if page := OWN_PAGES.get(tags.get("role", "")):
        own = links.RunLink(run.experiment_id, run.run_id)
        return {"Open": own.artifact(page), "The latest run:": own.page}
    has_view = links.VIEW_TAG in experiments[run.experiment_id].tags
    parent = links.RunLink(run.experiment_id, tags.get(PARENT, run.run_id))
    return {"Open": links.runs_page(run.experiment_id, has_view), "The latest run:": parent.page}


def _run_server(backend: Backend, port: int, when_up: Callable[[], None]) -> None:
    if _listening(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", backend.uri]
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    command += ["--uvicorn-opts", "--log-level warning"]
    if backend.root:
        command += ["--default-artifact-root", backend.root.as_uri(), "--no-serve-artifacts"]
    environment = os.environ | {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # 14 more processes, and 3 GB
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "PATH": str(Path(sys.executable).parent),  # with `docker` on it, MLflow calls that daemon
    }
    server = psutil.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    try:
        while server.poll() is None and not _listening(port):
            time.sleep(0.2)
        if server.poll() is None:
            when_up()
        output = server.communicate()[0]
        raise RunError(f"MLflow's server stopped:\n{output[-2000:]}")
    finally:
        with suppress(psutil.Error):
            for process in [*server.children(recursive=True), server]:
                process.terminate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
