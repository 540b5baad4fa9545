name: adenoma_kim
description: Colorectal adenoma and carcinoma from stool genera and metabolites, 240 people.
samples: samples.csv
target: diagnosis
modalities:
  genera: genera.csv.gz
  metabolites: metabolites.csv.gz
  clinical: {columns: [age_band, sex, smoking]}
missing: [Missing]
reference: [clinical]
