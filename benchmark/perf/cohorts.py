"""The public tasks, as studies of a folder of cohorts that docs/performance.md describes."""

from pathlib import Path
from typing import Any

import pandas as pd

Study = dict[str, Any]
PEER_FOLDS = {"protocol": {"fold_column": "peer_fold"}}
NOT_CLINICAL = ["sample_id", "time", "event", "site", "trial", "peer_fold"]

CLASSES = {
    "crc": ("crc_sinha", "diagnosis", None),
    "adenoma": ("adenoma_kim", "diagnosis", None),
    "families": ("ibd_families", "diagnosis", "family"),
    "ibd": ("ibd_franzosa", "diagnosis", None),
    "cd_or_uc": ("ibd_franzosa", "cd_or_uc", None),
    "ibs": ("ibs_mars", "group", "subject"),
    "luminal": ("tcga_brca_2012", "luminal", None),
    "rosmap": ("rosmap", "diagnosis", None),
}
"""Each task's folder, target and groups."""
QUANTITIES = {
    "labor": ("days_to_labor", "subject"),
    "pregnancy": ("gestational_weeks", "subject"),
    "infants_he": ("age_months", "subject"),
    "gdsc": ("log_ic50", None),
}
SURVIVAL = ["tcga_brca_os", "tcga_lung", "pdac_osipov", "aml", "tcga_kirc", "tcga_gbmlgg"]


def _study(folder: Path, target: Any, groups: str | None, clinical: list[str]) -> Study:
    """Every CSV file but `samples.csv` is a modality."""
    files = sorted(folder.resolve().glob("*.csv*"))
    modalities: dict[str, Any] = {file.name.partition(".")[0]: str(file) for file in files}
    study = {"samples": modalities.pop("samples"), "target": target, "modalities": modalities}
    if clinical:
        modalities["clinical"] = {"columns": clinical}
    return study | {"groups": groups} if groups else study


def classification(cohorts: Path) -> dict[str, Study]:
    return {
        name: _study(cohorts / folder, target, groups, [])
        for name, (folder, target, groups) in CLASSES.items()
    }


def regression(cohorts: Path) -> dict[str, Study]:
    return {
        name: _study(
            cohorts / name,
            [{"column": target, "kind": "regression"}],
            groups,
            ["tissue"] if name == "gdsc" else [],
        )
        for name, (target, groups) in QUANTITIES.items()
    }


def survival(cohorts: Path) -> dict[str, Study]:
    studies = {}
    for name in SURVIVAL:
        columns = pd.read_csv(cohorts / name / "samples.csv", nrows=0).columns
        clinical = list(columns.difference(NOT_CLINICAL))
        studies[name] = _study(cohorts / name, [{"time": "time", "event": "event"}], None, clinical)
    return studies
