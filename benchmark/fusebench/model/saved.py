"""An integrator refitted on all samples, saved as a folder that is also an MLflow pyfunc model."""

from __future__ import annotations

import json
import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from fusebench.core.fitted import FittedIntegrator
from fusebench.core.new_rows import NewRows
from fusebench.core.preparation import Scaler
from fusebench.data.samples import Samples
from fusebench.errors import InputError, some
from fusebench.model import archive
from fusebench.model.archive import FORMAT
from fusebench.model.drift import drift_notes
from fusebench.reading import load_new_samples
from fusebench.reading.ids import IdRule

CARD = "model.json"
CELLS = 50_000_000
"""Prepared values held at a time while predicting."""

log = logging.getLogger("fusebench")


@dataclass(frozen=True)
class Card:
    """What a model is, readable without loading it."""

    study: str
    target: str
    method: str
    simulated: bool
    classes: list[str]
    positive: str | None
    thresholds: list[float]
    """For each class, the probability that gave the best F1 on inner predictions."""
    holds_training_rows: bool
    """Whether it holds prepared patient rows, as kernel and k-NN members do."""
    training_ids: list[str]
    """As digests."""
    id_pattern: str | None
    id_column: str | None
    missing: list[str]
    levels: dict[str, dict[str, list[str]]]
    """The categories of each modality's text features."""
    confound_levels: dict[str, list[str]]
    versions: dict[str, str]
    recipes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """As in `Cohort.recipes`."""
    format: int = FORMAT


def id_digest(sample: str) -> str:
    return sha256(sample.encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Model:
    card: Card
    integrator: FittedIntegrator

    def save(self, folder: Path) -> None:
        (data := folder / "data").mkdir(parents=True)
        archive.write(data, self.integrator)
        (data / CARD).write_text(json.dumps(asdict(self.card), indent=1))

    def read(self, modalities: Any, samples: Any = None) -> Samples:
        """Align new tables, each a path or a DataFrame. `samples` is the table of confounds."""
        if isinstance(modalities, Samples):
            return modalities
        if isinstance(modalities, pd.DataFrame) and modalities.columns.nlevels == 2:
            modalities = {name: modalities[name] for name in modalities.columns.unique(level=0)}
        if not isinstance(modalities, Mapping):
            raise InputError("Give a dict with a table for each modality.")
        preparations, card, tables = self.integrator.preparations, self.card, dict(modalities)
        if samples is None and "samples" not in preparations:
            samples = tables.pop("samples", None)  # MLflow's `predict` takes one argument
        scalers: list[Scaler] = [
            p.confounds for name, p in preparations.items() if p.confounds and name in tables
        ]
        found = load_new_samples(
            tables,
            samples,
            {name: list(preparation.scaler.features) for name, preparation in preparations.items()},
            card.levels,
            sorted({name for scaler in scalers for name in scaler.features}),
            card.confound_levels,
            card.id_pattern,
            card.id_column,
            card.missing,
            card.recipes,
        )
        if absent := preparations.keys() - tables.keys():
            log.warning("Predicting without %s.", some(sorted(absent)))
        self._point_out(found)
        first = next(iter(tables.values()))
        if isinstance(first, pd.DataFrame):  # as they came, for callers who go by position
            key = IdRule(card.id_pattern).key
            place = {key(str(name)): at for at, name in enumerate(first.index)}
            order = [place.get(key(name), len(first)) for name in found.ids]
            found = found[np.argsort(order, kind="stable")]
        return found

    def _point_out(self, samples: Samples) -> None:
        trained = set(self.card.training_ids)
        if seen := [sample for sample in samples.ids if id_digest(sample) in trained]:
            log.warning(
                f"{len(seen)} of the {len(samples)} samples have the ids of training samples, so "
                f"their predictions are optimistic: {some(seen)}."
            )
        preparations = self.integrator.preparations
        notes = (
            note
            for name in samples.modalities
            for note in drift_notes(samples, preparations[name], self.card.levels.get(name, {}))
        )
        for note in dict.fromkeys(notes):
            log.warning(note)

    def _parts(self, samples: Samples) -> Iterator[Samples]:
        step = max(
            CELLS // max(sum(len(p.offset) for p in self.integrator.preparations.values()), 1), 1
        )
        return (samples[start : start + step] for start in range(0, len(samples), step))

    def predict(
        self, modalities: Any, samples: Any = None, *, threshold: bool = False
    ) -> pd.DataFrame:
        """`sample_id, prediction, p_<class>...`. The prediction is the likeliest class or, with
        `threshold`, the positive one wherever its probability reaches the stored threshold."""
        found, classes = self.read(modalities, samples), self.card.classes
        probabilities = np.concatenate(
            [self.integrator.predict(NewRows(part)) for part in self._parts(found)]
        )
        called = probabilities.argmax(axis=1)
        if threshold:
            if self.card.positive is None:
                raise InputError(
                    "A threshold decides between two classes, and this model has more."
                )
            k = classes.index(self.card.positive)
            called = np.where(probabilities[:, k] >= self.card.thresholds[k], k, 1 - k)
        shares = {f"p_{name}": probabilities[:, k] for k, name in enumerate(classes)}
        return pd.DataFrame(
            {"sample_id": found.ids, "prediction": np.array(classes, object)[called], **shares}
        )

    def embeddings(self, modalities: Any, samples: Any = None) -> dict[str, pd.DataFrame]:
        """The `joint` embedding and each modality's, indexed by sample."""
        parts = [
            self.integrator.embeddings(NewRows(part))
            for part in self._parts(self.read(modalities, samples))
        ]
        if not parts[0]:
            raise InputError(
                f"{self.card.method} has no embeddings. Save a neural integrator with `save:`."
            )
        return {space: pd.concat([part[space] for part in parts]) for space in parts[0]}


def load_model(path: str | Path, trust: Collection[str] = ()) -> Model:
    """Open a `model/` folder. `trust` names the modules of plugins that are not installed."""
    data = Path(path) / "data"
    if not (data / CARD).is_file():
        raise InputError(f"{path} is no saved model. Give the `model` folder that a run wrote.")
    try:
        card = json.loads((data / CARD).read_text())
        if card["format"] > FORMAT:
            raise InputError(
                f"{path} is a model of format {card['format']}, and this fusebench reads up to "
                f"format {FORMAT}. Upgrade fusebench."
            )
        return Model(Card(**card), archive.read(data, trust, card["format"]))
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"{path} needs a plugin that cannot be imported: {error}.") from error
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        EOFError,
        BadZipFile,
    ) as error:
        raise InputError(
            f"{path} is damaged ({error!r}). Copy it again, or rerun the study."
        ) from error
