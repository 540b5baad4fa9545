name: brca_survival
description: Overall survival of 767 of the patients of brca, on the same tables.
caveats:
  - >-
    The source appears to have chosen its mRNA and methylation features by the PAM50 subtype of all
    patients. Survival was not used, but it is related to the subtype.
samples: samples.csv
target: {name: survival, time: time, event: event}
modalities:
  mrna: ../brca/mrna.csv.gz
  methylation: ../brca/methylation.csv.gz
  mirna: ../brca/mirna.csv.gz
  clinical: {columns: [age, stage, positive_nodes, histology]}
reference: [clinical]
