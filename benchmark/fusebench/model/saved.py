"""An integrator refitted on all samples, saved as a folder that is also an MLflow pyfunc model."""

from __future__ import annotations

import json
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from fusebench.core.fitted import FittedIntegrator
from fusebench.core.new_rows import NewRows
from fusebench.data.samples import Samples
from fusebench.errors import InputError, some
from fusebench.model import archive
from fusebench.model.card import FORMAT, Card
from fusebench.model.drift import drift_notes
from fusebench.model.migrations import migrate
from fusebench.model.statements import statements
from fusebench.outcomes import Readout
from fusebench.reading import load_new_samples
from fusebench.reading.ids import IdRule

CARD = "model.json"
CELLS = 50_000_000
"""Prepared values held at a time while predicting."""

log = logging.getLogger("fusebench")


class Baseline(NamedTuple):
    """The same integrator on fewer modalities."""

    integrator: FittedIntegrator
    readout: Readout


@dataclass(frozen=True, eq=False)
class Model:
    card: Card
    integrator: FittedIntegrator
    readout: Readout
    baselines: Mapping[str, Baseline]

    @property
    def features(self) -> dict[str, list[str]]:
        """For each modality, the columns that `predict` needs."""
        preparations = self.integrator.preparations
        return {name: list(own.scaler.features) for name, own in preparations.items()}

    @property
    def confounds(self) -> list[str]:
        """The columns of the sample table that `predict` needs, given every modality."""
        return self._confounds_of(self.integrator.modalities)

    def _confounds_of(self, modalities: Collection[str]) -> list[str]:
        scalers = [p.confounds for m, p in self.integrator.preparations.items() if m in modalities]
        return sorted({name for scaler in scalers if scaler for name in scaler.features})

    def output_columns(self) -> dict[str, type]:
        """Those of `predict` without options, in order."""
        typical = statements(self.card, self.readout, self.integrator.prior[None])
        kinds = {name: str if own.dtype == object else float for name, own in typical.items()}
        return {"sample_id": str, **kinds}

    def save(self, folder: Path) -> None:
        (data := folder / "data").mkdir(parents=True)
        baselines = {name: tuple(own) for name, own in self.baselines.items()}
        archive.write(
            data, {"integrator": self.integrator, "readout": self.readout, "baselines": baselines}
        )
        card = asdict(self.card) | {"format": FORMAT}
        (data / CARD).write_text(json.dumps(card, indent=1))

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
        found = load_new_samples(
            tables,
            samples,
            self.features,
            card.levels,
            self._confounds_of(tables),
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
        self,
        modalities: Any,
        samples: Any = None,
        *,
        threshold: bool = False,
        times: Sequence[float] | None = None,
    ) -> pd.DataFrame:
        found = self.read(modalities, samples)
        predictions = np.concatenate(
            [self.integrator.predict(NewRows(part)) for part in self._parts(found)]
        )
        columns = statements(self.card, self.readout, predictions, threshold, times)
        return pd.DataFrame({"sample_id": found.ids, **columns})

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
        parts = archive.read(data, trust, partial(migrate, card))
        baselines = {name: Baseline(*own) for name, own in parts.pop("baselines").items()}
        return Model(Card(**card), baselines=baselines, **parts)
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
