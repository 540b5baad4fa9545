name: brca
description: TCGA breast cancer, 769 patients. The PAM50 subtype from mRNA, methylation, miRNA and clinical data.
samples: samples.csv
target: pam50
modalities:
  mrna: mrna.csv.gz
  methylation: methylation.csv.gz
  mirna: mirna.csv.gz
  clinical: clinical.csv
learners: [logistic, ridge, svm, knn, random_forest, xgboost, lightgbm]
