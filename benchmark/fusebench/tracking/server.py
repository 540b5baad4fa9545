"""Serve `./mlruns` on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from fusebench.errors import InputError, RunError
from fusebench.tracking.client import connect, latest_experiment, runs_page

HOST = "127.0.0.1"


def serve(port: int, announce: Callable[[str], None]) -> None:
    """Run MLflow's UI until interrupted, and `announce` a link to the latest runs once it is up."""
    client, root = connect()
    experiment = latest_experiment(client)
    if client.tracking_uri.startswith(("http://", "https://")):  # that server has its own UI
        announce(runs_page(client.tracking_uri, experiment))
        return
    if _listening(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", client.tracking_uri]
    command += [
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
        "--uvicorn-opts",
        "--log-level warning",
    ]
    command += ["--default-artifact-root", root.as_uri(), "--no-serve-artifacts"] if root else []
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
            announce(runs_page(f"http://{HOST}:{port}", experiment))
        output = server.communicate()[0]
        raise RunError(f"MLflow's server stopped:\n{output[-2000:]}")
    finally:
        with suppress(psutil.Error):
            for process in [*server.children(recursive=True), server]:
                process.terminate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
