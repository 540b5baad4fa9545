name: ibs_mars
description: Irritable bowel syndrome from stool genera and three metabolite panels, 444 samples of 75 people.
samples: samples.csv
target: group
groups: subject
modalities:
  genera: {path: genera.csv.gz, normalise: total}
  nmr: nmr.csv.gz
  bile_acids: bile_acids.csv.gz
  tryptophan: tryptophan.csv.gz
