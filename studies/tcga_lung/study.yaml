name: tcga_lung
description: Overall survival in lung cancer of stages III and IV, 195 TCGA patients.
samples: samples.csv
target: {name: survival, time: time, event: event}
modalities:
  cell_types: cell_types.csv.gz
  genes: genes.csv.gz
  clinical:
    columns:
      - age_diagnosis
      - female_vs_male
      - adeno_vs_squamous
      - stageIV_vs_stageIII
      - cigarettes_per_day
      - pack_years_smoked
reference: [clinical]
