name: pregnancy
description: Gestational age from seven assays, 51 samples of 17 women.
caveats:
  - >-
    The source had filtered its features in a way that is not known. If that used the gestational age,
    every method's scores are optimistic.
samples: samples.csv
target: {column: gestational_weeks, kind: regression}
groups: subject
modalities:
  cellfreerna: cellfreerna.csv.gz
  immunesystem: immunesystem.csv.gz
  metabolomics: metabolomics.csv.gz
  microbiome: microbiome.csv.gz
  plasmaluminex: plasmaluminex.csv.gz
  plasmasomalogic: plasmasomalogic.csv.gz
  serumluminex: serumluminex.csv.gz
