name: ibd_franzosa
description: Crohn's disease and ulcerative colitis from stool species and metabolites, 220 people.
samples: samples.csv
target: [diagnosis, cd_or_uc]
positive: {cd_or_uc: CD}
modalities:
  species: species.csv.gz
  metabolites: metabolites.csv.gz
subgroups: [country]
