"""What a saved model is, readable without loading it: the file `data/model.json`."""

from dataclasses import dataclass
from typing import Any

from fusebench.arrays import Kind

FORMAT = 2


@dataclass(frozen=True)
class Card:
    study: str
    target: str
    method: str
    simulated: bool
    kind: Kind
    classes: list[str]
    """Empty for a quantity and for survival, as are `thresholds`."""
    positive: str | None
    thresholds: list[float]
    """For each class, the probability that gave the best F1 on out-of-fold predictions."""
    times: list[float]
    """For survival, the times at which the study gave survival probabilities."""
    training_samples: int
    test_set: bool
    """Whether the study scored it on a fixed test set, to which it was not fitted."""
    holds_training_rows: bool
    """Whether it holds prepared patient rows, as kernel and k-NN members do."""
    baselines: list[str]
    """The methods that are saved with it, to compare it with on another cohort."""
    id_pattern: str | None
    id_column: str | None
    missing: list[str]
    levels: dict[str, dict[str, list[str]]]
    """The categories that it knows, of each modality's text features."""
    confound_levels: dict[str, list[str]]
    recipes: dict[str, dict[str, Any]]
    """As in `Cohort.recipes`."""
    target_recipe: dict[str, Any]
    """As in `Target.recipe`."""
    versions: dict[str, str]
    format: int = FORMAT
    """That of the folder from which it was read."""
