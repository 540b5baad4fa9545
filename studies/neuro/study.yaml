name: neuro
description: Simulated gene and brain embeddings of 800 people, with confounds, missing scans and three known answers.
simulated: true
samples: samples.csv
# Fusion should win on the first target alone: see fusebench.simulate.neuro.
target: [complementary, redundant, gene_only]
positive: case
modalities:
  genes: {path: genes.npy, ids: genes_ids.txt}
  brain: {path: brain.npy, ids: brain_ids.txt}
confounds: [age, sex, site]
