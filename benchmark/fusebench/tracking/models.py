"""What tracking reads of a saved model's folder, without loading the model."""

from __future__ import annotations

import json
from dataclasses import dataclass
from hashlib import file_digest, sha256
from pathlib import Path


@dataclass(frozen=True)
class SavedModel:
    folder: Path
    study: str
    target: str
    method: str
    simulated: bool
    holds_training_rows: bool

    @classmethod
    def at(cls, folder: Path) -> SavedModel:
        card = json.loads((folder / "data" / "model.json").read_text("utf-8"))
        keys = ("study", "target", "method", "simulated", "holds_training_rows")
        return cls(folder, *(card[key] for key in keys))

    def tag(self) -> str:
        """The key of a tag on its run. It is a digest, so any copy of the folder finds that run."""
        total = sha256()
        for path in sorted((self.folder / "data").iterdir()):
            if path.is_file() and not path.name.startswith("."):
                with path.open("rb") as file:
                    total.update(file_digest(file, "sha256").digest())
        return f"fusebench.model.{total.hexdigest()[:16]}"


def model_folders(results: Path) -> list[Path]:
    """Those among a target's result files."""
    return [*results.glob("model/"), *sorted(results.glob("models/*/"))]
