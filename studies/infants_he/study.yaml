name: infants_he
description: An infant's age from stool genera and metabolites, 277 samples of 80 infants.
samples: samples.csv
target: {column: age_months, kind: regression}
groups: subject
modalities:
  genera: genera.csv.gz
  metabolites: metabolites.csv.gz
