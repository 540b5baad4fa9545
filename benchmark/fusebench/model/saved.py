"""An integrator refitted on all samples, saved as a folder that is also an MLflow pyfunc model."""

from __future__ import annotations

import json
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from fusebench.core.explanation import can_explain
from fusebench.core.fitted import FittedIntegrator
from fusebench.core.new_rows import NewRows
from fusebench.data.samples import Samples
from fusebench.errors import InputError, some
from fusebench.model import archive
from fusebench.model.admission import NEGLIGIBLE, Admitted, Shifted, admit
from fusebench.model.card import FORMAT, Card
from fusebench.model.contributions import MAIN, main_contributions
from fusebench.model.migrations import migrate
from fusebench.model.profile import Profiles, inferred_profiles
from fusebench.model.statements import modalities_used, statements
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
    profiles: Profiles
    baselines: Mapping[str, Baseline]
    folder: Path | None = None
    """From which it was loaded."""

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
        if self.integrator.confounds:  # a joint model is cleared of them all
            scalers.append(self.integrator.confounds.scaler)
        return sorted({name for scaler in scalers if scaler for name in scaler.features})

    def output_columns(self) -> dict[str, type]:
        """Those of `predict` without options, in order."""
        typical = statements(self.card, self.readout, self.integrator.prior[None])
        kinds = {name: str if own.dtype == object else float for name, own in typical.items()}
        return {"sample_id": str, **kinds, "modalities": str, "unusual": bool}

    def save(self, folder: Path) -> None:
        (data := folder / "data").mkdir(parents=True)
        parts = {
            "integrator": self.integrator,
            "readout": self.readout,
            "profiles": self.profiles,
            "baselines": {name: tuple(own) for name, own in self.baselines.items()},
        }
        archive.write(data, parts)
        card = asdict(self.card) | {"format": FORMAT}
        (data / CARD).write_text(json.dumps(card, indent=1))

    def read(self, modalities: Any, samples: Any = None, *, only_listed: bool = False) -> Samples:
        """Align new tables, each a path or a DataFrame. `samples` is the table of confounds.

        With `only_listed`, a sample that has no row of confounds is left out, and not refused.
        """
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
            only_listed,
        )
        if absent := preparations.keys() - tables.keys():
            log.warning("Predicting without %s.", some(sorted(absent)))
        first = next(iter(tables.values()))
        if isinstance(first, pd.DataFrame):  # as they came, for callers who go by position
            key = IdRule(card.id_pattern).key
            place = {key(str(name)): at for at, name in enumerate(first.index)}
            order = [place.get(key(name), len(first)) for name in found.ids]
            found = found[np.argsort(order, kind="stable")]
        return found

    @cached_property
    def _training_ids(self) -> set[str]:
        """The model holds none. While it lies among its study's results, those list them."""
        if self.folder is None or self.card.test_set:
            return set()
        results = self.folder.parent
        if results.name == "models":
            results = results.parent
        if not (results / "study.yaml").is_file():
            return set()
        try:
            table = pd.read_csv(
                results / "predictions.csv",
                usecols=["sample_id", "fold"],
                dtype=str,
                nrows=self.card.training_samples,
            )
        except (OSError, ValueError):
            return set()
        return set(table.sample_id)

    def admit(
        self,
        modalities: Any,
        samples: Any = None,
        shifted: Shifted = "refuse",
        negligible: float = NEGLIGIBLE,
    ) -> Admitted:
        """Read new samples and judge them against training. The methods below take the result
        in place of `modalities`, which spares them doing so again."""
        if isinstance(modalities, Admitted):
            return modalities
        found = self.read(modalities, samples)
        admitted = admit(self.integrator, self.profiles, found, shifted, negligible)
        if seen := [sample for sample in found.ids if sample in self._training_ids]:
            overlap = (
                f"{len(seen):,} of the {len(found):,} samples have the ids of training samples. If "
                f"they are the same, their predictions are optimistic: {some(seen)}."
            )
            admitted = replace(admitted, overlap=overlap)
        for note in filter(None, [admitted.overlap, *admitted.notes]):
            log.warning(note)
        return admitted

    def parts(self, samples: Samples, copies: int = 1) -> Iterator[NewRows]:
        """A few rows at a time, for work that holds `copies` of their prepared values."""
        width = sum(len(own.offset) for own in self.integrator.preparations.values())
        step = max(CELLS // max(copies * width, 1), 1)
        return (NewRows(samples[start : start + step]) for start in range(0, len(samples), step))

    def predict(
        self,
        modalities: Any,
        samples: Any = None,
        *,
        threshold: bool = False,
        times: Sequence[float] | None = None,
        shifted: Shifted = "refuse",
    ) -> pd.DataFrame:
        """A row for each sample, with the columns of `output_columns`.

        With `threshold`, the positive class is called wherever its probability reaches the stored
        threshold. `times` are those of the survival probabilities.
        """
        admitted = self.admit(modalities, samples, shifted)
        found = admitted.samples
        predictions = np.concatenate([self.integrator.predict(new) for new in self.parts(found)])
        columns = statements(self.card, self.readout, predictions, threshold, times)
        notes = {"modalities": modalities_used(self.integrator, found), "unusual": admitted.unusual}
        return pd.DataFrame({"sample_id": found.ids, **columns, **notes})

    def explain(
        self, modalities: Any, samples: Any = None, *, top: int = MAIN, shifted: Shifted = "refuse"
    ) -> pd.DataFrame:
        """`sample_id, modality, feature, contribution`: each sample's `top` main contributions,
        on the scale of a study's ranking of features."""
        if not can_explain(self.integrator):
            raise InputError(
                f"{self.card.method} prepares its own table, so its predictions cannot be "
                "explained. Save another integrator with `save:`."
            )
        if top < 1:
            raise InputError(f"`top` is a number of features, at least 1, not {top}.")
        found = self.admit(modalities, samples, shifted).samples
        parts = self.parts(found, copies=4 * self.integrator.outcome.width)
        tables = [main_contributions(self.card, self.integrator, new, top) for new in parts]
        return pd.concat(tables, ignore_index=True)

    def embeddings(
        self, modalities: Any, samples: Any = None, *, shifted: Shifted = "refuse"
    ) -> dict[str, pd.DataFrame]:
        """The `joint` embedding and each modality's, indexed by sample."""
        found = self.admit(modalities, samples, shifted).samples
        parts = [self.integrator.embeddings(new) for new in self.parts(found)]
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
        if parts["profiles"] is None:
            parts["profiles"] = inferred_profiles(parts["integrator"], card["training_samples"])
        return Model(Card(**card), baselines=baselines, folder=data.parent.absolute(), **parts)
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
