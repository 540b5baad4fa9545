name: crc_sinha
description: Colorectal cancer from stool genera and metabolites, 131 people.
samples: samples.csv
target: diagnosis
positive: CRC
modalities:
  genera: genera.csv.gz
  metabolites: metabolites.csv.gz
  clinical: {columns: [age, sex, bmi]}
reference: [clinical]
