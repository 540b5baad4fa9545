name: pdac_osipov
description: Overall survival in pancreatic cancer from pathology and three kinds of variant, 71 patients.
samples: samples.csv
target: {name: survival, time: time, event: event}
modalities:
  pathology: pathology.csv.gz
  snv: snv.csv.gz
  cnv: cnv.csv.gz
  indel: indel.csv.gz
  clinical:
    columns: [age, height, weight, BMI, sex, clinical_site, histology_behavior, tumor_stage, grade, lymph_invasion]
reference: [clinical]
