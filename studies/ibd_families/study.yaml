name: ibd_families
description: Inflammatory bowel disease from stool genera and metabolites, 90 people of 21 families.
samples: samples.csv
target: diagnosis
positive: IBD
groups: family
modalities:
  genera: genera.csv.gz
  metabolites: metabolites.csv.gz
