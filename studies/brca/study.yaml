name: brca
description: TCGA breast cancer, 769 patients. The PAM50 subtype from mRNA, methylation, miRNA and clinical data.
caveats:
  - >-
    The source appears to have chosen its mRNA and methylation features using the labels of all patients.
    No cross-validation can undo that, so every method's scores are optimistic.
  - PAM50 is itself computed from mRNA, so little gain from fusion is to be expected.
samples: samples.csv
target: pam50
modalities:
  mrna: mrna.csv.gz
  methylation: methylation.csv.gz
  mirna: mirna.csv.gz
  clinical: clinical.csv
learners: [logistic, ridge, svm, knn, random_forest, lightgbm]
