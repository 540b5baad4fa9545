"""Runs that refer to other runs: the leaderboard of several studies, and a model's validation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from fusebench.tracking import markdown
from fusebench.tracking.backend import STUDY, Backend
from fusebench.tracking.client import PARENT, Client, now
from fusebench.tracking.entries import RunRecord, labelled, numbers
from fusebench.tracking.links import RunLink
from fusebench.tracking.models import SavedModel

LEADERBOARDS = "fusebench leaderboards"
VALIDATIONS = "fusebench validations"
"""The experiment for the validations of models whose own run is not in the store."""


def leaderboard(
    folder: Path,
    links: Mapping[str, RunLink],
    description: str,
    metrics: Mapping[str, float],
    params: Mapping[str, str],
) -> RunLink:
    backend = Backend.open()
    experiment = backend.experiment(LEADERBOARDS).experiment_id
    about = markdown.document(
        *map(markdown.text, description.splitlines()),
        "The leaderboard is `index.html`, under Artifacts.",
        markdown.bullets(f"[{markdown.text(task)}]({link.page})" for task, link in links.items()),
    )
    tags = {"role": "leaderboard"} | {f"run.{task}": link.run_id for task, link in links.items()}
    record = RunRecord(about, tags, dict(params), dict(metrics))
    name = f"leaderboard of {len(links)} tasks"
    with _run(backend.client, experiment, name, record) as run:
        backend.client.upload_contents(run, folder)
    return RunLink(experiment, run)


def validation(
    folder: Path, summary: Mapping[str, Any], scores: pd.DataFrame, files: Iterable[Path]
) -> RunLink:
    backend, model = Backend.open(), SavedModel.at(folder)
    client, tag = backend.client, model.tag()
    tags = {"role": "validation", "target": model.target, "simulated": model.simulated}
    studies = [own.experiment_id for own in client.experiments() if STUDY in own.tags]
    origin = next(iter(client.runs(studies, f"tags.`{tag}` != ''", most=1)), None)
    if origin:
        experiment = origin.info.experiment_id
        tags[PARENT] = origin.info.run_id
        tags |= {key: origin.data.tags.get(key) for key in ("execution", "caveats")}
        page = RunLink(experiment, origin.info.run_id).page
        source = f"The model comes from [{markdown.text(origin.info.run_name)}]({page})."
    else:
        experiment = backend.experiment(VALIDATIONS).experiment_id
        source = "The run that the model comes from was not found in this store."
    about = markdown.document(
        f"**{markdown.text(summary.get('headline', 'The saved model on new data'))}**",
        markdown.caveats(summary.get("caveats") or []),
        source,
        markdown.text(" ".join(summary.get("remarks", ()))),
    )
    params = {key: value for key, value in summary.items() if isinstance(value, str | bool)}
    params.pop("headline", None)
    params |= {"study": model.study, "method": model.method, "model": tag.rpartition(".")[2]}
    metrics = {key: value for key, value in summary.items() if type(value) in (int, float)}
    metrics |= numbers(scores, model.method)

    name = labelled(f"validation of {model.method} for {model.target}", model.simulated)
    with _run(client, experiment, name, RunRecord(about, tags, params, metrics)) as run:
        for path in files:
            client.upload(run, path)
        if origin and origin.outputs:
            logged = {output.model_id for output in origin.outputs.model_outputs}
            if origin.data.tags[tag] in logged:
                client.use_model(run, origin.data.tags[tag])
    return RunLink(experiment, run)


@contextmanager
def _run(client: Client, experiment: str, name: str, record: RunRecord) -> Iterator[str]:
    run = client.start_run(experiment, name, record.all_tags(), now()).run_id
    status = "FAILED"
    try:
        client.write(run, record)
        yield run
        status = "FINISHED"
    finally:
        client.end_run(run, status)
