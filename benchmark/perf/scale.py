"""Time and memory on wide and tall simulated cohorts, and of the bundled study."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import pandas as pd
import torch
import typer
import yaml
from measuring import FUSEBENCH, leaderboard, markdown, measure, run
from threadpoolctl import threadpool_limits
from torch import nn

from fusebench import Inputs
from fusebench.arrays import Floats, Ints
from fusebench.core.fold import Fold
from fusebench.core.training import Needs, show
from fusebench.data.samples import Samples
from fusebench.outcomes import Classification
from fusebench.simulate import Simulator
from fusebench.study.bundled import locate
from fusebench_integrators.multi_encoder import MultiEncoder

WIDE = (29_995, 464, 200_000)
TRAINING, EPOCHS = 375, 75
Row = tuple[str, str]


def simulate(
    n: int, widths: tuple[int, ...], classes: int, seed: int = 0
) -> tuple[Simulator, Ints, list[Floats]]:
    """Each class shifts 2% of each modality's features."""
    s = Simulator(n, seed)
    y = s.labels([1] * classes)
    return s, y, [s.planted(y, width, max(width // 50, 1), 0.3) for width in widths]


def write(folder: Path, n: int, widths: tuple[int, ...], classes: int) -> dict[str, Any]:
    s, y, blocks = simulate(n, widths, classes)
    folder.mkdir(parents=True)
    pd.DataFrame({"y": y}, s.ids).to_csv(folder / "samples.csv")
    (folder / "ids.txt").write_text("\n".join(s.ids))
    for number, block in enumerate(blocks):
        np.save(folder / f"m{number}.npy", block)
    modalities = {
        f"m{number}": {"path": f"m{number}.npy", "ids": "ids.txt"} for number in range(len(widths))
    }
    return {"samples": "samples.csv", "target": "y", "modalities": modalities, "simulated": True}


def plain_fit(train: list[Floats], y: Ints, test: list[Floats], seed: int) -> tuple[float, Ints]:
    """A multi-encoder as one would write it: full width, full batch, on all cores."""
    started = time.perf_counter()
    torch.manual_seed(seed)
    encoders = nn.ModuleList(
        nn.Sequential(nn.Linear(block.shape[1], 32), nn.ReLU(), nn.Dropout(0.25)) for block in train
    )
    head = nn.Sequential(
        nn.Linear(32 * len(train), 8), nn.ReLU(), nn.Dropout(0.25), nn.Linear(8, 5)
    )
    whole = nn.ModuleList([encoders, head])
    optimiser = torch.optim.Adam(whole.parameters(), 1e-3, weight_decay=1e-4)

    def logits(blocks: list[Floats]) -> torch.Tensor:
        return head(
            torch.cat(
                [encode(torch.from_numpy(b)) for encode, b in zip(encoders, blocks, strict=True)],
                dim=1,
            )
        )

    for _ in range(EPOCHS):
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits(train), torch.from_numpy(y)).backward()
        optimiser.step()
    seconds = time.perf_counter() - started
    whole.eval()
    return seconds, logits(test).argmax(dim=1).numpy()


def both_fits(seed: int) -> tuple[float, ...]:
    """Seconds and held-out accuracy, of the plain fit and of ours, from the same scaled values."""
    _, y, blocks = simulate(500, WIDE, 5, seed)
    samples = Samples.of(dict(enumerate(blocks)))
    fold = Fold(
        samples[:TRAINING],
        y[:TRAINING],
        Classification(5),
        {name: {} for name in samples.modalities},
    )
    prepared = [fold.prepared(name) for name in fold.modalities]
    test = [own.preparation.transform(samples[TRAINING:]) for own in prepared]
    plain_seconds, plain_calls = plain_fit([own.values for own in prepared], fold.y, test, seed)

    model = MultiEncoder(epochs=EPOCHS, batch_size=TRAINING, seed=seed).having(
        modalities_=fold.modalities
    )
    with threadpool_limits(1):  # as every fit of ours runs
        started = time.perf_counter()
        inputs, *_, readers = show(fold, None, Needs.of(model))
        model.learn(inputs, fold.y)
        seconds = time.perf_counter() - started
    new = [
        reader(z, own.values)
        for reader, z, own in zip(readers.values(), test, prepared, strict=True)
    ]
    held = Inputs.assemble(
        fold.outcome, fold.modalities, np.ones((len(y) - TRAINING, len(new)), bool), new, [], []
    )
    calls = model.infer(held.through(model.entry_)).argmax(axis=1)
    return (
        plain_seconds,
        (plain_calls == y[TRAINING:]).mean(),
        seconds,
        (calls == y[TRAINING:]).mean(),
    )


def study(folder: Path, n: int, widths: tuple[int, ...], classes: int) -> tuple[float, float, str]:
    seconds, gigabytes, _ = run(folder, write(folder, n, widths, classes), memory=True)
    scores = leaderboard(folder).auroc
    accuracy = (
        f"AUROC {scores['stacking']:.3f} (stacking), {scores['multi_encoder']:.3f} (multi_encoder)"
    )
    return seconds, gigabytes, f"{seconds:.0f} s, {gigabytes:.2f} GB; {accuracy}"


def wide(folder: Path) -> Iterator[Row]:
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # its first use imports for a second
    plain, plain_accuracy, ours, accuracy = np.mean([both_fits(seed) for seed in range(3)], axis=0)
    yield (
        "A plain fit, on all cores (mean of 3 seeds)",
        f"{plain:.1f} s; accuracy {plain_accuracy:.2f}",
    )
    yield (
        "One row-space fit with its Gram matrices, on one core",
        f"{ours:.2f} s, {plain / ours:.0f}x as fast; accuracy {accuracy:.2f}",
    )
    seconds, gigabytes, text = study(folder / "wide", 500, WIDE, 5)
    yield "Wide study, 500 x 230,459", f"{text}; {seconds / plain:.1f} plain fits"
    again = run(folder / "wide", "study.yaml").seconds
    yield "The wide study again", f"{again:.1f} s, {again / seconds:.0%} of the first run"
    tenth = study(folder / "narrow", 500, tuple(width // 10 for width in WIDE), 5)
    yield (
        "Ten times the features",
        f"{seconds / tenth[0]:.1f}x the time, {gigabytes / tenth[1]:.1f}x the memory",
    )


def tall(folder: Path) -> Iterator[Row]:
    seconds, gigabytes, text = study(folder / "tall", 10_000, (512, 512), 2)
    yield "Tall study, 10,000 x 1,024", text
    tenth = study(folder / "short", 1000, (512, 512), 2)
    yield (
        "Ten times the samples",
        f"{seconds / tenth[0]:.1f}x the time, {gigabytes / tenth[1]:.1f}x the memory",
    )


def bundled(folder: Path) -> Iterator[Row]:
    first, again = (run(folder / "brca", "brca").seconds for _ in range(2))
    yield "`make benchmark`", f"{first:.0f} s"
    yield "The same again", f"{again:.1f} s"
    settings = yaml.safe_load((path := locate("brca")).read_text()) | {"explain": False}
    settings["samples"] = str(path.parent / settings["samples"])
    settings["modalities"] = {
        name: str(path.parent / file) for name, file in settings["modalities"].items()
    }
    (folder / "bare.yaml").write_text(yaml.safe_dump(settings))
    # The report cannot be switched off, so it is stubbed out here.
    script = "import fusebench.pipeline.execution as e, fusebench.cli as c\n"
    script += "e.write_reports = lambda *_: None; c.app()"
    bare = measure(
        FUSEBENCH.with_name("python"),
        "-c",
        script,
        "run",
        "bare.yaml",
        "--jobs",
        2,
        "--out",
        "out",
        cwd=folder,
    ).seconds
    yield "Explanations and the report", f"add {first / bare - 1:.0%} to {bare:.0f} s"


def commands(folder: Path) -> Iterator[Row]:
    measure(FUSEBENCH, "init", folder / "starter")
    for label, *arguments in (("--help",), ("check", folder / "starter")):
        yield (
            f"`fusebench {label}`",
            f"{np.median([measure(FUSEBENCH, label, *arguments).seconds for _ in range(3)]):.2f} s",
        )


def main(parts: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """PARTS: any of commands, bundled, wide and tall."""
    rows: list[Row] = []
    for part in (commands, bundled, wide, tall):
        if not parts or part.__name__ in parts:
            with TemporaryDirectory() as folder:
                rows += part(Path(folder))
    print(markdown(pd.DataFrame(rows, columns=["work", "measured"])))


if __name__ == "__main__":
    typer.run(main)
