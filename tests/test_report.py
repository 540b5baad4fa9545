"""The report, as a reader meets it: on a desktop, on a phone and on paper."""

import json
import re
import shutil
from datetime import date
from html import unescape
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from fusebench.simulate import Simulator
from support import QUICK, cohort, run

TARGETS = ["grade", "score", "survival"]
STOOL = "shotgun metagenomics of stool, at the level of species"
SPECIES = [f"k__Bacteria;p__Firmicutes;g__Genus{k};s__unclassified_gut_species" for k in range(8)]
MARKUP = ["<script>alert(1)</script>", "a & b", "$x$", "{{ 1 + 1 }}"]
GRADES = [f"Grade {k + 1} tumour <i>of the lung</i>" for k in range(5)]
CAVEAT = "The features were <chosen> with the labels."
PHONE, PAPER = 390, 688
"""In pixels; the paper is A4 less its margins."""


PLUGIN = """
from fusebench import LateFusion

class Crashing(LateFusion):
    kinds = ("classification",)

    def infer(self, inputs):
        return 1 / 0
"""


def three_kinds():
    """Each target rises with the first species and with the first of `MARKUP`."""
    s = Simulator(120, 1)
    stool, scans = s.noise(len(SPECIES)), s.noise(len(MARKUP))
    liability = 2 * stool[:, 0] + scans[:, 0] + 0.5 * s.rng.normal(size=s.n)
    time = 400 * np.exp(-liability / 2) * s.rng.exponential(size=s.n)
    study = s.study(
        {
            STOOL: pd.DataFrame(stool, s.ids, SPECIES),
            "scans": pd.DataFrame(scans, s.ids, MARKUP)[:95],
        },
        grade=pd.qcut(liability, 5, GRADES).astype(str),
        score=1000 * liability,
        days=np.minimum(time, 900).round() + 1,
        died=(time < 900).astype(int),
        age=s.rng.normal(60, 9, s.n),
        sex=s.rng.choice(["female", "male"], s.n),
    )
    study["modalities"]["scans"] = {"path": study["modalities"]["scans"], "confounds": ["age"]}
    return {**study, **QUICK} | {
        "target": ["grade", "score", {"name": "survival", "time": "days", "event": "died"}],
        "integrators": ["stacking", {"use": "multi_encoder", "params": {"epochs": 5}}],
        "explain": True,
        "subgroups": ["sex"],
        "panel": [2],
        "caveats": [CAVEAT],
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(out)
        results = run(three_kinds(), out=out / "out")
    assert not any(result.summary["failures"] for result in results.values())
    return out / "out/study"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not on the PATH")
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def visit(browser, folder):
    page = browser.new_page()

    def visit(name, width=1280, media="screen"):
        page.set_viewport_size({"width": width, "height": 720})
        page.emulate_media(media=media)
        page.goto((folder / (f"{name}/report.html" if name in TARGETS else name)).as_uri())
        return page

    yield visit
    page.close()


def text_of(path, section=None):
    html = Path(path).read_text()
    if section:
        html = re.search(f'<section id="{section}">(.*?)</section>', html, re.S)[1]
    return " ".join(unescape(re.sub("<style.*?</style>|<[^>]+>", " ", html, flags=re.S)).split())


def report_of(study):
    Path("crashing.py").write_text(PLUGIN)
    results = run(study, out="out")
    return results, Path("out/study/y/report.html")


@pytest.mark.parametrize(
    ("target", "own"),
    [
        ("grade", {"roc", "precision_recall", "confusion", "decision_curve", "class_gains"}),
        ("score", {"predicted", "residuals"}),
        ("survival", {"kaplan_meier", "auc_over_time", "decision_curve"}),
    ],
)
def test_each_kind_has_its_figures_and_every_link_leads_somewhere(folder, target, own):
    html = (folder / target / "report.html").read_text()
    files = {path.stem: path for path in (folder / target / "figures").iterdir()}
    shared = {"gains", "rivals", "calibration_curve", "subgroups", "ablations", "features"}
    assert own | shared | {"losses", "scaling", "embedding-multi_encoder-joint"} < files.keys()
    for path in files.values():
        assert ElementTree.parse(path).getroot().tag == "{http://www.w3.org/2000/svg}svg"

    links = {unquote(link) for link in re.findall('href="(.*?)"', html)}
    assert {f"figures/{name}.svg" for name in files} < links
    assert {"../overview.html", "features.csv", "#methods"} < links
    for link in links:
        assert f'id="{link[1:]}"' in html if link[0] == "#" else (folder / target / link).is_file()
    assert " src=" not in html


@pytest.mark.parametrize("page", [*(f"{name}/report.html" for name in TARGETS), "overview.html"])
def test_a_page_is_dated_and_writes_no_nonsense(folder, page):
    text = text_of(folder / page)
    made = date.fromisoformat(re.search(r"\d{4}-\d\d-\d\d", text)[0])
    assert (date.today() - made).days <= 1
    assert CAVEAT in text[:300]
    nonsense = r"-0\.000\b|p (= )?0\.000\b|\bnan\b|\binf\b|\bNone\b|\b1 [a-z ]*models|Memory"
    assert not re.findall(nonsense, text)


@pytest.mark.parametrize("target", TARGETS)
def test_the_page_shows_the_scores_of_the_files(folder, target):
    summary = json.loads((folder / target / "summary.json").read_text())
    metric, shown = summary["metric"], text_of(folder / target / "report.html", "leaderboard")
    board = pd.read_csv(folder / target / "leaderboard.csv", index_col="method")
    row = board.loc["single:scans"]
    score, low, high = (f"{row[metric + end]:z.3f}" for end in ("", "_low", "_high"))
    assert f"single:scans 95 {score} ({low} to {high}) {row[f'primary_{metric}']:.3f}" in shown
    assert f"stacking 120 {summary['score']:.3f}" in shown


def test_the_roc_curve_encloses_the_leaderboard_s_auroc(folder):
    board = pd.read_csv(folder / "grade/leaderboard.csv", index_col="method").loc["stacking"]
    figure = ElementTree.parse(folder / "grade/figures/roc.svg").getroot()
    diagonal, *_, curve = (
        np.array(re.findall(r"[\d.]+", path.get("d")), float).reshape(-1, 2)
        for path in figure.find("{*}g/{*}svg")
    )
    x, y = ((curve - diagonal[0]) / (diagonal[1] - diagonal[0])).T
    assert abs(board.auroc - board.pooled_auroc) > 0.006
    assert np.trapezoid(y, x) == pytest.approx(board.auroc, abs=0.003)
    assert f"stacking: AUROC {board.auroc:.3f} (n = 120)" in figure.itertext()


def test_the_numbers_at_risk_are_those_of_the_predictions(folder):
    predictions = pd.read_csv(folder / "survival/predictions.csv").query("method == 'stacking'")
    text = text_of(folder / "survival/figures/kaplan_meier.svg")
    ticks = [0, 200, 400, 600, 800]
    assert " ".join(map(str, ticks)) in text
    for group, own in predictions.groupby("risk_group"):
        assert " ".join([group, *(str((own.time >= tick).sum()) for tick in ticks)]) in text


def test_the_methods_name_each_modality_s_confounds_and_gaps(folder):
    methods = text_of(folder / "survival/report.html", "methods")
    assert re.findall("The features of (.*?) were residualised on (.*?) by", methods) == [
        ("scans", "age")
    ]
    assert "25 samples lacked scans" in methods
    assert "Cox partial likelihood" in methods
    assert "In multi_encoder, the model read" in methods
    assert "stacking. A regularised meta-learner" in methods
    assert "worth trying" not in text_of(folder / "survival/report.html")


def test_the_methods_tell_what_ran_and_not_what_was_asked_for():
    study = cohort(
        integrators=["stacking", "crashing:Crashing"],
        learners=[{"use": "lightgbm", "space": {"leaves": [2, 3, 4]}}],
        protocol={"test_column": "late", "inner_folds": 2, "trials": 50},
        reference=["a"],
    )
    study["samples"]["late"] = np.repeat(["train", "test"], [60, 30])
    counts = Simulator(90).rng.poisson(30, (90, 40))
    table = pd.DataFrame(counts, study["samples"].index).add_prefix("gene")
    study["modalities"]["b"] = {"path": table, "normalise": "total"}
    results, report = report_of(study)
    methods = text_of(report, "methods")
    most = results.trials.query("state != 'path'").trial.max() + 1
    assert 1 < most < 50
    assert f" {most} trials" in methods
    assert "We evaluated stacking, as" in methods
    assert "No results are given for Crashing, which failed." in methods
    assert "trained on 60 samples and scored on a fixed hold-out of 30" in methods
    assert "The values of b were scaled to each sample's total." in methods
    assert "the same method given only a" in methods
    assert {"tuning", "settings"} < {path.stem for path in report.parent.glob("figures/*")}
    assert "Crashing failed: ZeroDivisionError" in text_of(report)


def test_a_skipped_plugin_is_named():
    study = cohort(integrators=["stacking", "crashing:Crashing"])
    study["samples"]["y"] = study["modalities"]["a"].iloc[:, :3].sum(axis=1) + np.arange(90) / 30
    _, report = report_of(study)
    assert "Crashing was skipped" in text_of(report).partition("Contents")[0]
    assert "We evaluated stacking, as" in text_of(report, "methods")


def test_a_model_no_better_than_chance_lists_no_features():
    results, report = report_of(cohort(shift=0, explain=True, panel=[3]))
    text = text_of(report)
    assert "no better than chance" in text[:800]
    assert "would settle it" not in text
    assert not any(name in text for name in {*results.features.feature, *results.panel.feature})


@pytest.mark.parametrize(
    ("settings", "sections"),
    [
        ({}, "gain leaderboard predictions modalities data methods files"),
        ({"modalities": {"a": cohort()["modalities"]["a"]}}, "leaderboard predictions data"),
        ({"integrators": ["crashing:Crashing"]}, "leaderboard data methods files"),
    ],
)
def test_empty_sections_are_left_out(settings, sections):
    results, report = report_of(cohort(**settings))
    assert "the report" not in results.summary["failures"]
    html = report.read_text()
    found = re.findall('<section id="(.*?)"', html)
    assert " ".join(found).startswith(sections)
    assert re.findall('href="#(.*?)"', re.search("<nav.*</nav>", html)[0]) == found


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_screen_answers_both_questions_apart(visit, folder, target):
    summary = json.loads((folder / target / "summary.json").read_text())
    page = visit(target)
    verdict, information = page.locator(".verdict"), page.locator(".information")
    for part in (page.get_by_text(CAVEAT), verdict, information, page.get_by_text("A modality is")):
        expect(part).to_be_in_viewport(ratio=1)
    assert summary["headline"] in verdict.inner_text()
    assert len(re.findall(r"\bp [=<]", verdict.inner_text())) == 1
    assert information.inner_text().startswith("Not the verdict")
    assert STOOL in information.inner_text()


@pytest.mark.parametrize(
    ("target", "direction"),
    [("grade", None), ("score", "higher score"), ("survival", "an earlier event")],
)
def test_long_names_are_whole_and_markup_is_text(visit, folder, target, direction):
    page = visit(target)
    rows = page.locator("#figure-features tbody tr").all_inner_texts()
    cells = {row.split("\t")[0]: row.split("\t")[1:3] for row in rows}
    assert {*SPECIES, *MARKUP} <= cells.keys()
    modality, points_to = cells[SPECIES[0]]
    assert modality == STOOL
    if direction:
        assert points_to == direction
    else:
        assert points_to in (GRADES[-1], f"classes other than {GRADES[0]}")
    assert page.locator("script, i, chosen").count() == 0
    figure = ElementTree.parse(folder / target / "figures/features.svg")
    assert {*SPECIES, *MARKUP} < {"".join(text.itertext()) for text in figure.findall(".//{*}text")}


LAYOUT_FAULTS = """() => {
    const faults = [], edge = document.documentElement.clientWidth;
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let node; (node = walker.nextNode()); ) {
        const parent = node.parentElement, range = document.createRange();
        if (!node.data.trim() || !parent.checkVisibility()) continue;
        range.selectNode(node);
        const box = range.getBoundingClientRect();
        const chart = parent.closest("svg.chart")?.getBoundingClientRect();
        if (box.left < (chart?.left ?? 0) - 1 || box.right > (chart?.right ?? edge) + 1)
            faults.push(`cut: ${node.data}`);
        const matrix = parent.getScreenCTM?.() ?? {a: 1, b: 0};
        if (parseFloat(getComputedStyle(parent).fontSize) * Math.hypot(matrix.a, matrix.b) < 10)
            faults.push(`small: ${node.data}`);
        for (const number of node.data.matchAll(/(?<!\\w)\\d[\\d.,]*\\d/g)) {
            range.setStart(node, number.index);
            range.setEnd(node, number.index + number[0].length);
            if (range.getClientRects().length > 1) faults.push(`broken: ${number[0]}`);
        }
    }
    return faults;
}"""
"""Text that passes the edge of the page or of its chart, is too small, or breaks in a number."""


@pytest.mark.parametrize("name", [*TARGETS, "overview.html"])
def test_on_a_phone_nothing_is_cut_or_too_small(visit, name):
    page = visit(name, PHONE)
    for summary in page.locator("details:not([open]) > summary").element_handles():
        summary.click()
    assert page.evaluate(LAYOUT_FAULTS) == []
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE


@pytest.mark.parametrize("name", [*TARGETS, "overview.html"])
def test_print_keeps_the_folded_tables_and_cuts_none(visit, name):
    hidden = "tables => tables.filter(table => !table.checkVisibility()).length"
    if name in TARGETS:
        assert visit(name).locator("table").evaluate_all(hidden) > 3
    page = visit(name, PAPER, "print")
    assert page.locator("table, figure").evaluate_all(hidden) == 0
    assert page.evaluate(LAYOUT_FAULTS) == []


def test_a_figure_s_file_holds_all_its_text(visit, folder):
    outside = """svg => [...svg.querySelectorAll("text")].filter(text => {
        const box = text.getBoundingClientRect(), all = svg.getBoundingClientRect();
        return box.left < -1 || box.right > all.right + 1 || box.bottom > all.bottom + 1;
    }).map(text => text.textContent)"""
    for path in (folder / "grade/figures").iterdir():
        page = visit(path.relative_to(folder))
        assert page.evaluate(f"({outside})(document.documentElement)") == [], path.name
