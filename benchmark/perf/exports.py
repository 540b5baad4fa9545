"""One simulated table, written in the layouts of instruments and archives."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def exports(table: pd.DataFrame) -> dict[str, Any]:
    """Each layout's name and its entry in a study. The files go to the working directory."""
    table = (table + 8).round(3)
    turned = table.T
    counts = (turned * np.geomspace(1, 300, len(turned))[:, None]).astype(int)
    genotypes = (table // 1 % 3).astype(int).add_suffix("_A")
    pedigree = pd.DataFrame({"FID": table.index, "IID": table.index}, table.index)
    pedigree = pedigree.assign(PAT=0, MAT=0, SEX=1, PHENOTYPE=-9)
    long = table.iloc[:, :400].rename_axis("SampleID").rename_axis("Assay", axis=1)
    npx = long.stack().rename("NPX").reset_index()
    somamers = "\t".join(table.columns)
    texts = {
        "GEO series matrix": '!Series_title\t"Simulated"\n!series_matrix_table_begin\n'
        + _tabs(turned, "ID_REF")
        + "!series_matrix_table_end\n",
        "GCT 1.3": f"#1.3\n{len(turned)}\t{len(table)}\t0\t0\n" + _tabs(turned, "id"),
        "ADAT": "^HEADER\n^COL_DATA\n!Name\tSeqId\n!Type\tString\n^ROW_DATA\n!Name\tSampleId\n"
        + f"!Type\tString\n^TABLE_BEGIN\n\tSeqId\t{somamers}\nSampleId\t"
        + "\t" * len(turned)
        + "\n"
        + pd.concat([pd.Series("", table.index), table], axis=1).to_csv(sep="\t", header=False),
        "PLINK raw": pedigree.join(genotypes).to_csv(sep=" ", index=False),
        "MaxQuant": _tabs(counts.add_prefix("LFQ intensity "), "Protein IDs"),
        "Olink, 400 assays at most": npx.assign(OlinkID=npx.Assay).to_csv(sep=";", index=False),
        "QIIME 2": "# Constructed from biom file\n" + _tabs(counts, "#OTU ID"),
        "MetaPhlAn": "#mpa_vJan21\n"
        + _tabs(turned.add_prefix("k__Bacteria|s__", axis=0), "clade_name"),
        "raw counts": _tabs(counts, "gene"),
    }
    sources = {}
    for number, (name, text) in enumerate(texts.items()):
        sources[name] = f"export{number}.txt"
        Path(sources[name]).write_text(text)
    return sources


def _tabs(table: pd.DataFrame, heading: str) -> str:
    return table.to_csv(sep="\t", index_label=heading)
