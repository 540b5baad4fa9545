"""A study's folder under `--out`: which one it is, and how its results are replaced."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from fusebench.data import folders
from fusebench.data.files import cause_of, file_name, replacing
from fusebench.errors import InputError, RunError
from fusebench.report.reports import OVERVIEW
from fusebench.report.result_files import file_names
from fusebench.study.identity import Identity

RECORD = ".fusebench-study.json"
"""Says which study a folder belongs to."""
LOCK = ".fusebench.lock"
JOINT_FILES = ("index.html", "leaderboard.csv", "scores.csv")
"""What a run of several studies writes beside their folders."""
RANKED_FILES = ("summary.json", "leaderboard.csv", "comparisons.csv")
"""Those of a target from which they are made."""
STUDY, LEADERBOARD = "study", "leaderboard"
"""The jobs that write there."""
FIGURES_OF_0_1 = (
    "ablations confusion curves embedding-* features folds gains losses modalities scaling tuning "
    "weights"
)
MODEL_OF_0_1 = ("MLmodel", "data/model.json", "data/objects.json", "data/arrays.npz")


@dataclass(frozen=True)
class Destination:
    folder: Path
    targets: list[Path]
    inputs: Collection[Path]

    @classmethod
    def claim(
        cls, out: Path, identity: Identity, inputs: Collection[Path], taken: Collection[Path] = ()
    ) -> Destination:
        """The study's own folder in `out`, and none of `taken`.

        Raises `InputError` if results could harm its files.
        """
        identity = replace(identity, name=file_name(identity.name))
        try:
            while True:
                folder = _choose(out, identity, taken)
                found = cls(folder, [folder / file_name(name) for name in identity.sizes], inputs)
                found._check()
                folder.mkdir(parents=True, exist_ok=True)
                with FileLock(folder / LOCK):
                    if _choose(out, identity, taken) == folder:  # else another run was quicker
                        with replacing([folder / RECORD]) as (draft,):
                            draft.write_text(identity.record(folder.parent))
                        return found
        except OSError as error:
            raise InputError(
                f"{out} cannot be written: {cause_of(error)}. Choose another folder."
            ) from error

    def _check(self) -> None:
        for target in self.targets:
            for needed in (*self.inputs, Path.cwd()):
                if needed.resolve().is_relative_to(target.resolve()):
                    raise InputError(
                        f"The results would go to {target}, and so replace {needed}, which the "
                        "run needs. Choose another folder for the results."
                    )
        if not (self.folder / RECORD).exists():
            _adopt_results_of_0_1(self.folder)
            self._check_free()
            return
        with FileLock(self.folder / LOCK):  # a swap that another run has in hand is not cut short
            for target in self.targets:
                folders.FolderSwap(target).tidy()  # after a run that was killed
            self._check_free()

    def _check_free(self) -> None:
        pages = [OVERVIEW] if len(self.targets) > 1 else []
        folders.check_free(self.folder, pages, self.inputs, STUDY)
        for target in self.targets:
            folders.check_free(target, file_names(), job=STUDY)

    def publish(self, source: Path) -> None:
        """Put the files of `source` in place of the earlier run's: all of them, or none."""
        swaps = {target.name: folders.FolderSwap(target) for target in self.targets}
        overview = {page.name: page.read_bytes() for page in source.glob(OVERVIEW)}
        with FileLock(self.folder / LOCK), ExitStack() as at_last:
            try:
                for name, swap in swaps.items():
                    at_last.callback(swap.tidy)
                    swap.stage(source / name, STUDY)
            except OSError as error:
                raise RunError(
                    f"The results could not be written to {self.folder}: {cause_of(error)}. "
                    "Earlier results there are as they were, and finished work is kept: put that "
                    "right, and run the study again."
                ) from error
            # No page that sums the results up may outlive them.
            folders.replace_files(self.folder, {}, job=STUDY)
            if not self._has_scores_of(source):
                self._withdraw_leaderboard()
            for swap in swaps.values():
                swap.swap()
            at_last.close()
            folders.replace_files(self.folder, overview, self.inputs, STUDY)

    def _has_scores_of(self, source: Path) -> bool:
        """Whether all that a joint leaderboard shows of this study would stay as it is."""
        files = [target / name for target in self.targets for name in RANKED_FILES]
        return all(
            file.is_file()
            and file.read_bytes() == (source / file.relative_to(self.folder)).read_bytes()
            for file in files
        )

    def _withdraw_leaderboard(self) -> None:
        out, scores = self.folder.parent, JOINT_FILES[-1]
        if folders.Manifest.read(out).job == LEADERBOARD and (out / scores).is_file():
            tasks = (out / scores).read_text("utf-8", "replace").splitlines()
            if any(task.lstrip("\"'").startswith(f"{self.folder.name}/") for task in tasks):
                folders.replace_files(out, {}, job=LEADERBOARD)


def _choose(out: Path, identity: Identity, taken: Collection[Path]) -> Path:
    records = {}
    for folder in out.iterdir() if out.is_dir() else ():
        if not folder.name.casefold().startswith(identity.name.casefold()):
            continue
        if folder in taken:
            records[folder.name] = ""
        elif (folder / RECORD).exists():
            records[folder.name] = (folder / RECORD).read_text()
        elif summaries := [_summary(target) for target in _results_of_0_1(folder)]:
            sizes = ((s["target"], s["n_samples"], s["modalities"]) for s in summaries)
            if not any(identity.resembles(*size) for size in sizes):
                records[folder.name] = ""
    return out / identity.choose(records, out)


def _summary(target: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((target / "summary.json").read_bytes()))
    except (OSError, ValueError):
        return {}


def _results_of_0_1(folder: Path) -> Iterator[Path]:
    """The targets' folders in a study's folder that has no record, as version 0.1 wrote them."""
    for versions in folder.glob("*/versions.json"):
        if _summary(versions.parent).keys() >= {"verdict", "target", "n_samples", "modalities"}:
            yield versions.parent


def _adopt_results_of_0_1(folder: Path) -> None:
    """That version kept no manifest, so its files are known by their names alone."""
    patterns = [*file_names(), "embeddings/*/*.csv"]
    patterns += [f"figures/{name}.svg" for name in FIGURES_OF_0_1.split()]
    patterns += [f"{model}/{name}" for model in ("model", "models/*") for name in MODEL_OF_0_1]
    targets = [
        target for target in _results_of_0_1(folder) if not folders.Manifest.read(target).files
    ]
    for target in targets:
        folders.adopt(
            target, (file for pattern in patterns for file in target.glob(pattern)), STUDY
        )
    if targets and (folder / OVERVIEW).exists():
        folders.adopt(folder, [folder / OVERVIEW], STUDY)
