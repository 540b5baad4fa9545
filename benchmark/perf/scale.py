"""Time and memory on wide and tall simulated cohorts, and of the bundled study."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from measuring import FUSEBENCH, Measure, leaderboard, measure, run

from fusebench.simulate import Simulator

WIDE = (29_995, 464, 200_000)
TALL = (512, 512)
BENCHMARK = ("brca", "crc_sinha", "infants_he", "pdac_osipov")
Row = tuple[str, str]


def write(folder: Path, n: int, widths: tuple[int, ...], kind: str | int) -> dict[str, Any]:
    """A study of `kind` classes, or of that kind, in which 2% of the features are informative."""
    s = Simulator(n)
    study: dict[str, Any] = {"samples": "samples.csv", "target": "y", "simulated": True}
    if isinstance(kind, int):
        labels = pd.DataFrame({"y": s.labels([1] * kind)}, s.ids)
        blocks = (
            s.planted(labels.y.to_numpy(), width, max(width // 50, 1), 0.3) for width in widths
        )
    else:
        signal = s.noise(1)[:, 0]
        blocks = (s.loaded(signal, width, max(width // 50, 1), 0.15) for width in widths)
        labels = pd.DataFrame({"y": s.quantity(signal)}, s.ids)
    if kind == "survival":
        labels = pd.DataFrame(s.survival(signal), s.ids)
        study["target"] = [{"time": "time", "event": "event"}]
    folder.mkdir(parents=True)
    labels.to_csv(folder / "samples.csv")
    (folder / "ids.txt").write_text("\n".join(s.ids))
    study["modalities"] = {}
    for number, block in enumerate(blocks):
        np.save(folder / f"m{number}.npy", block)
        study["modalities"][f"m{number}"] = {"path": f"m{number}.npy", "ids": "ids.txt"}
    return study


def study(folder: Path, n: int, widths: tuple[int, ...], kind: str | int) -> Measure:
    return run(folder, write(folder, n, widths, kind), memory=True)


def cost(found: Measure) -> str:
    return f"{found.seconds:.0f} s, {found.gigabytes:.2f} GB"


def growth(large: Measure, small: Measure) -> str:
    times, memory = large.seconds / small.seconds, large.gigabytes / small.gigabytes
    return f"{times:.1f}x the time, {memory:.1f}x the memory"


def wide(folder: Path) -> Iterator[Row]:
    first = study(folder / "wide", 500, WIDE, 5)
    saved = sum(file.stat().st_size for file in folder.glob("wide/out/*/*/model/**/*.*"))
    auroc = leaderboard(folder / "wide").auroc
    yield (
        "Wide study, 500 x 230,459, five classes",
        f"{cost(first)}; a model of {saved / 1e6:.0f} MB",
    )
    yield (
        "Its AUROC",
        f"{auroc['stacking']:.3f} (stacking), {auroc['multi_encoder']:.3f} (multi_encoder)",
    )
    again = run(folder / "wide", "study.yaml").seconds
    yield "The wide study again", f"{again:.1f} s, {again / first.seconds:.0%} of the first run"
    tenth = study(folder / "narrow", 500, tuple(width // 10 for width in WIDE), 5)
    yield "Ten times the features", growth(first, tenth)


def tall(folder: Path) -> Iterator[Row]:
    first = study(folder / "tall", 10_000, TALL, 2)
    yield "Tall study, 10,000 x 1,024, two classes", cost(first)
    yield "Ten times the samples", growth(first, study(folder / "short", 1000, TALL, 2))
    yield from _other_kinds(folder, 10_000, TALL, first)


def kinds(folder: Path) -> Iterator[Row]:
    for n, widths in ((200, (300, 2000)), (500, WIDE)):
        first = study(folder / str(n), n, widths, 2)
        yield f"{n} x {sum(widths):,}, two classes", cost(first)
        yield from _other_kinds(folder, n, widths, first)


def _other_kinds(folder: Path, n: int, widths: tuple[int, ...], classes: Measure) -> Iterator[Row]:
    for kind in ("regression", "survival"):
        own = study(folder / f"{kind}{n}", n, widths, kind)
        yield f"The same shape, {kind}", growth(own, classes)


def modalities(folder: Path) -> Iterator[Row]:
    s = Simulator(200)
    y = s.labels()
    pd.DataFrame({"y": y}, s.ids).to_csv(folder / "samples.csv")
    files = {f"m{number}": str(folder / f"m{number}.csv") for number in range(50)}
    for file in files.values():
        s.table(s.planted(y, 5, 1, 0.4), keep=s.rng.random(s.n) > 0.3).to_csv(file)
    settings = {"samples": str(folder / "samples.csv"), "target": "y", "modalities": files}
    whole, bare = (
        run(folder / str(ablations), settings | {"ablations": ablations}).seconds
        for ablations in (True, False)
    )
    text = f"{whole:.0f} s, {whole / bare:.1f}x the time without ablations"
    yield "50 modalities of 5 features, 200 samples, 30% missing", text


def bundled(folder: Path) -> Iterator[Row]:
    for label, *studies in (("`make benchmark`", *BENCHMARK), ("`fusebench run suite`", "suite")):
        (own := folder / studies[0]).mkdir()
        first, again = (
            measure(FUSEBENCH, "run", *studies, "--out", "out", cwd=own).seconds for _ in range(2)
        )
        yield label, f"{first:.0f} s, and {again:.0f} s again"


def commands(folder: Path) -> Iterator[Row]:
    measure(FUSEBENCH, "init", folder / "starter")
    for label, *arguments in (("--help",), ("check", folder / "starter")):
        yield (
            f"`fusebench {label}`",
            f"{np.median([measure(FUSEBENCH, label, *arguments).seconds for _ in range(3)]):.2f} s",
        )


def main(parts: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """PARTS: any of commands, bundled, wide, tall, kinds and modalities."""
    print("| work | measured |\n|---|---|")
    for part in (commands, bundled, wide, tall, kinds, modalities):
        if not parts or part.__name__ in parts:
            with TemporaryDirectory() as folder:
                for work, measured in part(Path(folder)):
                    print(f"| {work} | {measured} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
