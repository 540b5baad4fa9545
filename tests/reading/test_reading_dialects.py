"""One table of simulated values in each format's fuller layouts, and in long ones."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_cohort import IDS, N, cycle, load, read_as_new

from fusebench.errors import InputError

TABLE = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (N, 3)).round(3), IDS, ["A", "B", "C"])
LABELS = cycle("case", "control")
LONG = TABLE.melt(var_name="assay", ignore_index=False).reset_index()


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(rows, name="m.txt", delimiter="\t"):
    Path(name).write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    return name


def assert_reads(source, expected=TABLE, **study):
    """In training, and again as new samples from the path alone."""
    cohort, summary = load(genes=source, **study)
    path = source["path"] if isinstance(source, dict) else source
    new = read_as_new(cohort, {"genes": path}, id_pattern=study.get("id_pattern"))
    for samples in (cohort.samples, new):
        assert list(samples.ids) == list(expected.index)
        assert list(samples.modalities["genes"].features) == list(expected.columns)
        np.testing.assert_array_equal(samples.modalities["genes"].read(), expected.astype("f4"))
    return cohort, summary


def geo():
    def quoted(label, cells):
        return [label, *(f'"{cell}"' for cell in cells)]

    accessions = [f"GSM{n:02}" for n in range(N)]
    return [
        ["!Series_title", '"The "best" series; of 5" plates'],
        [],
        quoted("!Sample_title", IDS),
        quoted("!Sample_geo_accession", accessions),
        quoted("!Sample_characteristics_ch1", ["age: 3", *(f"state: {x}" for x in LABELS[1:])]),
        quoted("!Sample_characteristics_ch1", ["state: case", *["age: 4"] * (N - 1)]),
        ["!series_matrix_table_begin"],
        quoted('"ID_REF"', accessions),
        *([f'"{name}"', *TABLE[name]] for name in TABLE),
        ["!series_matrix_table_end"],
    ]


def test_geo():
    Path("m.txt.gz").write_bytes(gzip.compress(Path(saved(geo())).read_bytes()))
    assert_reads("m.txt.gz")
    samples = {"path": "m.txt", "id": "title"}
    cohort, _ = assert_reads("m.txt", samples=samples, target="state", confounds="age")
    assert cohort.targets[0].y.tolist() == cycle(0, 1)
    assert cohort.samples.confounds.read()[:2].tolist() == [[3], [4]]


def test_geo_without_values_or_without_its_end():
    empty = saved([*geo()[:-4], geo()[-1]])
    assert load(samples={"path": empty, "id": "title"}, target="state")[0].targets[0].classes
    with pytest.raises(InputError, match="supplementary file"):
        load(genes=empty)
    with pytest.raises(InputError, match="cut short"):
        load(genes=saved(geo()[:-2]))


def test_gct():
    rows = [[name, 7, 0.5, *TABLE[name]] for name in TABLE]
    top = [["#1.3"], [3, N, 2, 2], ["id", "entrez", "score", *IDS]]
    about = [["y", "na", "na", *LABELS], ["purity", "-666", "-666", *np.linspace(0, 1, N)]]
    assert_reads(saved(top + about + rows, "m.gct"), samples="m.gct")
    with pytest.raises(InputError, match="4 rows below its header, but its line 2 says 5"):
        load(genes=saved(top + about + rows[:-1]))
    rows = [[name, 7, *TABLE[name]] for name in TABLE]
    assert_reads(saved([["#1.2"], [3, N], ["Name", "Description", *IDS], *rows]))


def test_adat():
    gap = [""] * 4
    rows = [
        ["!Checksum", "0"],
        ["^HEADER"],
        ["^TABLE_BEGIN"],
        [*gap, "SeqId", "1-1", "2-1", "3-1", "4-1"],
        [*gap, "Target", "A", "B", "C", "HCE"],
        [*gap, "Type", *["Protein"] * 3, "Hybridization Control Elution"],
        ["PlateId", "SampleId", "SampleType", "HybControlNormScale"],
        *(["P1", 170255, "Calibrator", 1.1, "", 1, 2, 3, 4] for _ in range(2)),
        *(["P1", name, "Sample", 0.9, "", *row, 5] for name, row in TABLE.iterrows()),
    ]
    assert_reads(saved(rows, "m.adat"), TABLE.set_axis(["1-1", "2-1", "3-1"], axis=1))
    assert_reads({"path": "m.adat", "key": "Target"})


def test_plink():
    header = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", *TABLE]
    rows = [[0, name, 0, 0, 1, 1 + n % 2, *row] for n, (name, row) in enumerate(TABLE.iterrows())]
    rows[0][5], rows[1][5] = -9, 0
    assert_reads(saved([header, *rows], "m.raw", " "))
    assert_reads(pd.DataFrame(rows, columns=header))
    cohort, _ = load(samples="m.raw", genes="m.raw", target="PHENOTYPE")
    assert (cohort.targets[0].classes, len(cohort.samples)) == (("1", "2"), N - 2)
    variants = [[1, name, 0, 1000, "A", "G", *TABLE[name]] for name in TABLE]
    assert_reads(saved([["CHR", "SNP", "(C)M", "POS", "COUNTED", "ALT", *IDS], *variants]))


@pytest.mark.parametrize("form", ["file", "frame"])
def test_maxquant(form):
    values = TABLE.assign(D=1.5, E=2.5).T
    values.iloc[0, 0] = 0
    quantities = {"Peptides ": 0 * values + 3, "Intensity ": 2 * values, "LFQ intensity ": values}
    table = pd.concat([own.add_prefix(name) for name, own in quantities.items()], axis=1)
    table = table.assign(Intensity=9, Reverse=[*[""] * 4, "+"], **{"Peptide IDs": "1;2,3"})
    table["Only identified by site"] = ["", "", "", "+", ""]
    source = table = table.rename_axis("Protein IDs")
    if form == "file":
        table.to_csv(source := "proteinGroups.txt", sep="\t")
    expected = TABLE.copy()
    expected.iloc[0, 0] = np.nan
    assert_reads(source, expected)
    assert_reads({"path": source, "key": "Intensity"}, 2 * expected)
    assert_reads(source, 2 * expected, id_pattern="^Intensity (.+)")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_olink_long(suffix):
    table = LONG.set_axis(["SampleID", "OlinkID", "NPX"], axis=1)
    table = table.assign(Assay=table["OlinkID"].map({"A": "IL6", "B": "IL6", "C": "TNF"}))
    table = table.assign(SampleType="SAMPLE", AssayType="assay", Count=17)
    controls = table[:6].assign(SampleID="NC", SampleType="NEGATIVE_CONTROL")
    spiked = table[:N].assign(OlinkID="D", Assay="Extension control 1", AssayType="ext_ctrl")
    getattr(pd.concat([table, controls, spiked], ignore_index=True), f"to_{suffix}")(f"m.{suffix}")
    assert_reads(f"m.{suffix}", TABLE.set_axis(["IL6 (A)", "IL6 (B)", "TNF"], axis=1))


def test_an_export_below_a_title():
    table = LONG.set_axis(["SAMPLEID", "ASSAY", "npx"], axis=1)
    Path("m.csv").write_text("Supplementary table 2,,\n\n" + table.to_csv(index=False))
    assert_reads("m.csv")


def test_olink_wide():
    rows = [
        ["Project", "Olink NPX Signature"],
        ["NPX data"],
        ["Panel", *["Inflammation"] * 5],
        ["Assay", *TABLE, "Plate ID", "QC Deviation from median"],
        ["Uniprot ID", "P1", "P2", "P3"],
        ["OlinkID", "OID1", "OID2", "OID3"],
        [],
        *([name, *row, "plate 1", 0.02] for name, row in TABLE.iterrows()),
        ["CONTROL_SAMPLE_AS 1", 1, 2, 3, "plate 1", 0.01],
        [],
        ["LOD", 1, 1, 1],
        ["Missing Data freq.", "0%", "1%", "0%"],
    ]
    pd.DataFrame([(row + [None] * 6)[:6] for row in rows]).to_excel(
        "m.xlsx", header=False, index=False
    )
    assert_reads("m.xlsx")


def test_qiime():
    rows = [
        [name, label, n % 3, n % 4, n / 2]
        for n, (name, label) in enumerate(zip(IDS, LABELS, strict=True))
    ]
    rows[0][-1], rows[1] = "not collected", rows[1][:-1]
    directives = [
        ["#q2:types", "categorical", "numeric", "categorical", "numeric"],
        ["#q2:missing", "", "", "", "INSDC:missing"],
        ["# a comment", "as", "wide", "as", "a row"],
    ]
    samples = saved([["#SampleID", "y", "dose", "ward", "ph"], *directives, *rows], "meta.tsv")
    taxa = [[name, *TABLE[name], "k__Bacteria; p__X"] for name in TABLE]
    table = saved([["# Constructed from biom file"], ["#OTU ID", *IDS, "taxonomy"], *taxa])
    cohort, _ = assert_reads(table, samples=samples, confounds=["dose", "ward", "ph"])
    assert list(cohort.samples.confounds.levels) == ["ward"]
    assert np.isnan(cohort.samples.confounds.read()[:3, 1]).tolist() == [True, True, False]


def test_metaphlan():
    clades = TABLE.add_prefix("k__")
    rows = [["UNCLASSIFIED", -1, *[5] * N], *([name, "2|12", *clades[name]] for name in clades)]
    assert_reads(saved([["#mpa_v30"], ["clade_name", "NCBI_tax_id", *IDS], *rows]), clades)


def test_metabolon():
    gap = [""] * 4
    rows = [
        [*gap, "SAMPLE NAME", *(f"MET-{n}" for n in range(N))],
        [*gap, "CLIENT IDENTIFIER", *IDS],
        [*gap, "AMOUNT", *range(N)],
        ["PATHWAY SORTORDER", "BIOCHEMICAL", "RI", "MASS", "Group   HMDB", *LABELS],
        *([1, name, 900, 117.1, "", *TABLE[name]] for name in TABLE),
    ]
    assert_reads(saved(rows, "m.csv", ","))
    samples = {"path": "m.csv", "id": "CLIENT IDENTIFIER"}
    assert assert_reads("m.csv", samples=samples, target="Group")[0].targets[0].y[0] == 0


def test_columns_that_match_no_sample_are_not_parsed():
    junk = {f"note {n}": ["1,5", "oops", "-inf"] for n in range(60)}
    turned = TABLE.T
    table = pd.concat(
        [turned.iloc[:, :20], pd.DataFrame(junk, turned.index), turned.iloc[:, 20:]], axis=1
    )
    table.insert(30, "QC", 1.5)
    table.insert(31, "QC", "failed", allow_duplicates=True)
    table.to_csv("m.tsv", sep="\t")
    cohort, summary = load(genes="m.tsv")
    np.testing.assert_array_equal(cohort.samples.modalities["genes"].read(), TABLE.astype("f4"))
    assert (summary.files[0].samples, summary.files[0].matched) == (N + 62, N)


KEYS = {"sample": "sample_id", "feature": "assay", "value": "value"}


def test_a_long_table():
    shuffled = LONG.sample(frac=1, random_state=0)
    shuffled.to_csv("m.csv", index=False, sep=";", decimal=",")
    for path in ("m.csv", shuffled.reset_index(drop=True)):
        with pytest.raises(
            InputError, match=r"`long: \{sample: sample_id, feature: assay, value: value\}`"
        ):
            load(genes=path)
    LONG.to_csv("m.csv", index=False)
    cohort, _ = assert_reads({"path": "m.csv", "long": KEYS})
    assert_reads({"path": LONG, "long": KEYS})
    assert len(read_as_new(cohort, {"genes": TABLE})) == N
    with pytest.raises(InputError, match="as a long table does"):
        read_as_new(load(genes=TABLE)[0], {"genes": LONG})


def test_a_long_table_with_two_values_for_one_cell():
    assert_reads({"path": pd.concat([LONG, LONG[:2]]), "long": KEYS})
    with pytest.raises(InputError, match=r"several different values.*'s00', as of 'A'"):
        load(genes={"path": pd.concat([LONG, LONG[:1].assign(value=0)]), "long": KEYS})


def test_olink_control_assays_are_told_by_name_too():
    assays = ["IL6", "TNF", "Incubation control 1"]
    rows = [(name, assay, at / 7 + len(assay)) for at, name in enumerate(IDS) for assay in assays]
    cohort, _ = load(genes=pd.DataFrame(rows, columns=["SampleID", "Assay", "NPX"]))
    assert list(cohort.samples.modalities["genes"].features) == ["IL6", "TNF"]


@pytest.mark.parametrize("form", ["/data/{}.sorted.bam", "{}Aligned.out.bam", "{}_profile"])
def test_ids_within_file_names_are_refused_with_the_pattern_that_reads_them(form):
    genes = TABLE.rename(index=form.format).T
    with pytest.raises(InputError, match="set `id_pattern: '") as error:
        load(genes=genes)
    cohort, _ = load(genes=genes, id_pattern=str(error.value).split("'")[-2])
    np.testing.assert_allclose(cohort.samples.modalities["genes"].read(), TABLE, 1e-6)
