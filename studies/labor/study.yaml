name: labor
description: Days to labour from blood proteins and mass cytometry, 150 samples of 53 women.
samples: samples.csv
target: {column: days_to_labor, kind: regression}
groups: subject
modalities:
  proteomics: proteomics.csv.gz
  cytof: cytof.csv.gz
