"""The same table, however it was saved, gives the same modality."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from fusebench.errors import InputError
from fusebench.reading import load_cohort
from fusebench.study.file import make_study

IDS = [f"S-{n:02}" for n in range(14)]
SAMPLES = pd.DataFrame({"y": ["a", "b"] * 7}, pd.Index(IDS, name="sample_id"))
TABLE = pd.DataFrame(
    np.random.default_rng(0).normal(size=(14, 3)).round(4), SAMPLES.index, ["g1", "g2", "g3"]
)
TABLE.iloc[2, 1] = np.nan
CSV = TABLE.to_csv()


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(source, samples=SAMPLES, **study):
    cohort, summary = load_cohort(
        make_study(samples=samples, target="y", modalities={"m": source}, **study)
    )
    return cohort.samples.modalities["m"], summary


def saved(text, name="m.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def assert_is_table(source, names=("g1", "g2", "g3"), **study):
    modality, _ = load(source, **study)
    assert tuple(modality.features) == names
    assert modality.read().tobytes() == TABLE.to_numpy(np.float32).tobytes()
    assert modality.read().flags.c_contiguous


TEXTS = {
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "decimal commas": TABLE.to_csv(sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(decimal=","),
    "blank rows": CSV.replace("\nS-03", "\n\n  \n,,,\nS-03") + ",,,\n",
    "title": "Supplementary table 1, normalised\n\n" + CSV,
    "padded title": "Table 1,,,\nExported,2020,,\n,,,\n" + CSV,
    "two header rows": "who,panel,panel,panel\n" + CSV,
    "comments": '#Id,"A,B,C\n#STRING,NUMBER,NUMBER,NUMBER\n#1,1,1,1\n' + CSV + "# end\n",
    "commented header": "# from biom\n#" + CSV,
    "r": TABLE.to_csv(sep="\t", index_label=False, quoting=2, na_rep="NA"),
    "r with spaces": TABLE.to_csv(sep=" ", index_label=False, na_rep="NA"),
    "r transposed": TABLE.T.to_csv(sep="\t", index_label=False),
    "delimiter after the data": CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "row numbers": TABLE[::-1].reset_index().to_csv(),
    "ids last": TABLE.reset_index().iloc[:, ::-1].to_csv(index=False),
    "not available": TABLE.to_csv(na_rep="[Not Available]"),
    "dash": TABLE.to_csv(na_rep="-"),
    "spaces": CSV.replace(",", " , "),
}


@pytest.mark.parametrize("form", TEXTS)
def test_delimited_text(form):
    assert_is_table(saved(TEXTS[form], "m.txt"))


def test_gzip_parquet_and_another_encoding():
    assert_is_table(saved(gzip.compress(CSV.encode()), "m.csv.gz"))
    TABLE.to_parquet("m.parquet")
    assert_is_table("m.parquet")
    assert_is_table({"path": saved(CSV.encode("utf-16")), "encoding": "utf-16"})


def test_a_table_read_in_many_batches(monkeypatch):
    monkeypatch.setattr("fusebench.reading.rows.BLOCK", 1)
    assert_is_table(saved(CSV))
    with pytest.raises(InputError, match=r"line 14 \(sample 'S-12', 'g1'\)"):
        load(saved(CSV.replace("S-12,", "S-12,x")))


def test_sorting_in_place_keeps_every_value(monkeypatch):
    monkeypatch.setattr("fusebench.reading.sampling.BLOCK", 1)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(90, 9)), columns=list("ihgfedcba")).rename(index=str)
    samples = pd.DataFrame({"y": ["a", "b"] * 35}, frame.sample(70, random_state=0).index)
    before = frame.copy()
    modality, _ = load({"path": frame, "exclude": "e"}, samples)
    expected = frame.loc[sorted(samples.index), list("abcdfghi")].to_numpy(np.float32)
    assert np.array_equal(modality.read(), expected)
    assert frame.equals(before)


def test_workbooks():
    with pd.ExcelWriter("m.xlsx") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="notes", index=False)
        TABLE.to_excel(book, sheet_name="raw", startrow=2, startcol=1)
    assert_is_table("m.xlsx")
    with pd.ExcelWriter("m.xlsx", mode="a") as book:
        (TABLE * 2).to_excel(book, sheet_name="scaled")
    with pytest.raises(InputError, match="Choose with `sheet`"):
        load("m.xlsx")
    assert_is_table({"path": "m.xlsx", "sheet": "raw"})


def test_arrays():
    names = ("column_1", "column_2", "column_3")
    np.save("m.npy", TABLE[::-1].to_numpy())
    with pytest.raises(InputError, match=r"no sample ids.*m_ids\.txt"):
        load("m.npy")
    saved("\n".join(IDS[::-1]), "m_ids.txt")
    assert_is_table("m.npy", names)
    np.save("t.npy", TABLE[::-1].to_numpy().T)
    assert_is_table({"path": "t.npy", "ids": "m_ids.txt", "features": saved("g1\ng2\ng3", "f")})
    np.savez("m.npz", x=TABLE.to_numpy(), ids=IDS)
    assert_is_table("m.npz", names)
    with pytest.raises(InputError, match="14 samples, but long has 15"):
        load({"path": "m.npy", "ids": saved("\n".join(["id", *IDS]), "long")})


def test_pickles_are_never_loaded():
    np.save("m.npy", TABLE.to_numpy(object))
    np.savez("m.npz", x=TABLE.to_numpy(), ids=np.array(IDS, object))
    for name in ("m.npy", "m.npz"):
        with pytest.raises(InputError, match="pickled objects are never loaded"):
            load(name)


def write_anndata(root):
    for name, index in (("obs", IDS), ("var", list(TABLE))):
        frame = root.create_group(name)
        frame["_index"] = index
        frame.attrs.update({"encoding-type": "dataframe", "_index": "_index"})
    root["obs"].attrs["column-order"] = ["y", "age"]
    root["obs/age"], root["obs/y/codes"], root["obs/y/categories"] = (
        range(14),
        [0, 1] * 7,
        ["a", "b"],
    )
    root["obs/y"].attrs["encoding-type"] = "categorical"
    root["X"] = TABLE.to_numpy()
    sparse, layer = csr_array(TABLE.to_numpy()), root.create_group("layers/counts")
    layer.update({"data": sparse.data, "indices": sparse.indices, "indptr": sparse.indptr})
    layer.attrs.update({"encoding-type": "csr_matrix", "shape": sparse.shape})


def test_anndata_and_mudata():
    with h5py.File("m.h5ad", "w") as ad, h5py.File("m.h5mu", "w") as mu:
        write_anndata(ad)
        write_anndata(mu.create_group("mod/rna"))
    assert_is_table("m.h5ad", samples="m.h5ad")
    assert_is_table({"path": "m.h5mu", "key": "rna/layers/counts"})
    modality, _ = load({"columns": "age"}, {"path": "m.h5mu", "key": "rna"})
    assert modality.read().ravel().tolist() == list(range(14))
    with pytest.raises(InputError, match="holds 'rna'"):
        load("m.h5mu")


def test_annotations_and_repeated_symbols():
    genes = TABLE.T.set_axis(["TP53", "TP53", ""]).rename_axis("Hugo_Symbol")
    genes.insert(0, "Entrez_Gene_Id", [1, 2, 3])
    genes["stranger"], genes["description"] = 0.5, "some gene"
    for order in (genes, genes[::-1]):
        modality, summary = load(saved(order.to_csv(sep="\t")))
        assert list(modality.features) == ["3", "TP53 (1)", "TP53 (2)"]
        assert modality.read()[0].tolist() == pytest.approx(TABLE.iloc[0, [2, 0, 1]].tolist())
        assert (summary.files[0].samples, summary.files[0].matched) == (15, 14)
    assert_is_table(saved(CSV.replace("g2", "g1")), ("g1", "g1 (2)", "g3"))


def test_barcodes_of_different_lengths_and_ids_that_r_rewrote():
    rewritten = TABLE.rename(index=lambda name: name.replace("-", ".") + ".01A")
    assert_is_table(saved(rewritten.T.to_csv()), id_pattern=r"S-\d\d")
    with pytest.raises(InputError, match=r"one sample of different ids: 'S.00.01A = S.00.06A'"):
        load(rewritten.rename(index={"S.01.01A": "S.00.06A"}), id_pattern=r"S.\d\d")
    with pytest.raises(InputError, match=r"no sample ids in common.*'S\.00\.01A'.*'S-00'"):
        load(rewritten)


def test_whole_number_ids_on_both_axes_are_not_guessed_at():
    samples = SAMPLES.set_axis([str(n) for n in range(1, 15)])
    square = pd.DataFrame(np.arange(196).reshape(14, 14) + 0.5, samples.index, samples.index)
    with pytest.raises(InputError, match="Set `samples_in`"):
        load(square, samples)
    modality, _ = load({"path": square, "samples_in": "columns"}, samples)
    assert modality.read()[1, 0] == square.loc["1", "10"]


def test_rows_are_joined_by_position_only_on_request():
    labels, values = SAMPLES.reset_index(drop=True), TABLE.reset_index(drop=True)
    for index in (False, True):
        samples = saved(labels.to_csv(index=index), "s.csv")
        table = saved(values.to_csv(index=index))
        with pytest.raises(InputError, match="`join: position`"):
            load(table, samples)
        assert_is_table(table, samples=samples, join="position")
    bare = saved(values.to_csv(index=False, header=False))
    with pytest.raises(InputError, match=r"no sample ids.*`header: false`"):
        load(bare)
    names = ("column_1", "column_2", "column_3")
    assert_is_table({"path": bare, "header": False, "join": "position"}, names)
    with pytest.raises(InputError, match="is 'S-13' where the sample table has 'S-00'"):
        load(TABLE[::-1], join="position")


def with_cell(value):
    table = TABLE.astype(object)
    table.iloc[3, 1] = value
    return table


BAD = {
    r"duplicate sample ids: 'S-02'": CSV.replace("S-03", "S-02"),
    r"duplicate sample ids: 'S-01'": TABLE.T.to_csv().replace("S-03", "S-01"),
    r"line 5 has no sample id": CSV.replace("S-03", ""),
    r"line 5 \('S-03'\) .* 5 of 4 fields": CSV.replace("S-03", "S-03,1"),
    r"line 2 \('S-00'\) .* 5 of 4 fields": CSV.replace("S-00", "S-00,1"),
    r"line 15 \('S-13'\) .* cut short": CSV[:-12],
    r"line 5 has a quotation mark": CSV.replace("S-03", '"S-03'),
    r"line 5 \(sample 'S-03', 'g2'\): 'oops' is not a number": with_cell("oops").to_csv(),
    r"line 3 \(sample 'S-03', 'g2'\): 'oops'": with_cell("oops").T.to_csv(),
    r"'S-03', 'g2'\): the value is infinite": with_cell("-Inf").to_csv(),
    r"beyond 3e38": with_cell(1e300).to_csv(),
    r"'1,234.5' is not a number.*thousands": with_cell("1,234.5").to_csv(),
    r"%' is not a number": TABLE.map("{:.1%}".format).to_csv(),
    r"could mark decimals or thousands": (TABLE + 5).to_csv(
        sep="\t", decimal=",", float_format="%.3f"
    ),
    r"no header: it starts with the sample 'S-00'": TABLE.to_csv(header=False),
    r"is empty": "\n\n",
    r"header but no data": CSV.splitlines()[0],
    r"not UTF-8 text.*`encoding`": CSV.replace("g1", "µg").encode("cp1252"),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_tables_are_refused(message):
    with pytest.raises(InputError, match=rf"^m\.csv.*{message}"):
        load(saved(BAD[message]))


@pytest.mark.parametrize("suffix", ["csv.gz", "xlsx", "parquet", "npz", "h5ad"])
def test_damaged_and_missing_files(suffix):
    start = gzip.compress(CSV.encode())[:60] if suffix == "csv.gz" else b"PK\x03\x04 cut short"
    with pytest.raises(InputError, match=f"m.{suffix} cannot be read"):
        load(saved(start, f"m.{suffix}"))
    with pytest.raises(InputError, match=f"no such file.*Did you mean 'm.{suffix}'"):
        load(f"n.{suffix}")
    with pytest.raises(InputError, match="is a folder"):
        load(".")


AWKWARD = ["001", "1", "NA", "1e5", "12345678901234567890", "12345678901234567891", "é b", "a,b"]
NAMES = ["<b>", "[red]", "$x$", "+1=", "a;b", 'say "x"', "RNA (TPM)", "NA12878", "µ"]


@settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    ids=st.permutations(AWKWARD + IDS[:8]),
    names=st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True),
    seed=st.integers(0, 999),
    with_text=st.booleans(),
    transposed=st.booleans(),
    form=st.sampled_from([",", "\t", ";", "xlsx", "parquet", "memory"]),
    above=st.sampled_from(["", "\ufeff", "# made by hand\n", "A title\n\n"]),
    blank=st.sampled_from(["", "NA", "[Not Available]"]),
    like_r=st.booleans(),
)
def test_round_trip(ids, names, seed, with_text, transposed, form, above, blank, like_r):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(16, len(names))) * 10.0 ** rng.integers(-6, 6)
    values[:, 1:][rng.random(values[:, 1:].shape) < 0.2] = np.nan
    table = expected = pd.DataFrame(values, ids, names)
    if with_text:
        codes = rng.permutation(16) % 3
        table = table.assign(stage=np.array(["0", "I", "II"])[codes])
        expected = expected.assign(stage=codes)
    samples = saved(pd.DataFrame({"id": sorted(ids), "y": [0, 1] * 8}).to_csv(index=False), "s.csv")
    source = table = table.T if transposed else table
    if form == "xlsx":
        table.to_excel(source := "m.xlsx", na_rep=blank)
    elif form == "parquet":
        (table.astype("str") if transposed else table).to_parquet(source := "m.parquet")
    elif form != "memory":
        if form == ";":
            table = table.map(lambda cell: str(cell).replace(".", ","), na_action="ignore")
        text = table.to_csv(sep=form, na_rep=blank, index_label=False if like_r else "name")
        source = saved(above + text)

    modality, _ = load(source, samples)
    expected = expected.sort_index().sort_index(axis=1)
    assert list(modality.features) == list(expected.columns)
    assert modality.levels == ({"stage": ("0", "I", "II")} if with_text else {})
    assert modality.read().tobytes() == expected.to_numpy(np.float32).tobytes()


def test_other_compressions_and_feather():
    for name in ("m.csv.bz2", "m.csv.xz"):
        TABLE.to_csv(name)
        assert_is_table(name)
    TABLE.reset_index().to_feather("m.feather")
    assert_is_table("m.feather")


def test_a_parquet_footer_beyond_arrows_default_limit():
    table = pa.Table.from_pandas(TABLE)
    padded = table.schema.metadata | {b"padding": bytes(100_000_001)}
    with pq.ParquetWriter("m.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(padded)
    with pytest.raises(OSError, match="size limit"):
        pq.ParquetFile("m.parquet")
    assert_is_table("m.parquet")


def test_the_index_of_obs_names_the_samples_and_attributes_may_be_bytes():
    with h5py.File("m.h5ad", "w") as file:
        write_anndata(file)
        file["obs/sample"] = [f"tube {n}" for n in range(14)]
        file["obs"].attrs["column-order"] = np.array([b"sample", b"y", b"age"])
        for element, name in (
            ("obs", "_index"),
            ("obs", "encoding-type"),
            ("obs/y", "encoding-type"),
        ):
            file[element].attrs[name] = np.bytes_(file[element].attrs[name])
    assert_is_table("m.h5ad", samples="m.h5ad")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (CSV.replace("S-03,", "S-03\n#"), "m.csv"),
        (CSV + "Values are means, not medians\n", "m.csv"),
        (CSV, "m.parquet"),
        (CSV, "m.csv.gz"),
    ],
)
def test_only_a_file_that_is_cut_short_is_called_so(content, name):
    with pytest.raises(InputError) as error:
        load(saved(content, name))
    assert "cut short" not in str(error.value)


def test_a_parquet_file_that_is_cut_short():
    with pytest.raises(InputError, match="cut short"):
        load(saved(TABLE.to_parquet()[:-50], "m.parquet"))
