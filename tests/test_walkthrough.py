import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

from support import ROOT


def test_the_walkthrough_s_commands_give_the_answers_that_it_describes():
    page = (ROOT / "docs" / "walkthrough.md").read_text()
    Path("studies").symlink_to(ROOT / "studies")
    Path("ibd.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", script], check=True, env=os.environ | {"PATH": path})

    folder = Path("results/ibd/ibd")
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["verdict"], summary["baseline"]) == ("fusion_wins", "reference")
    assert summary["n_samples"] == 155
    assert len(pd.read_csv(folder / "information.csv").p_adjusted.dropna()) == 3
    assert len(pd.read_csv(folder / "panel.csv")) == 5
    assert set(pd.read_csv(folder / "subgroup_scores.csv").value) == {"under 40", "40 or over"}
    assert (folder / "models" / "panel-5").is_dir()
    validated = pd.read_csv("validated/leaderboard.csv", index_col="method").loc["stacking"]
    assert validated.n == 65
    assert validated.auroc > 0.8
    assert pd.read_csv("reasons.csv").sample_id.nunique() == 220
