# One page about two models, as factsheet.html. Add `--format pdf` to get it as PDF too.
title: Diagnosis of breast tumours
label: diagnosis
positive: malignant
datasets:
  test: data/cancer_test.csv
models:
  in service: {score: two_features}
  candidate: {score: all_features}
checks:
  - {metric: sensitivity, min: 0.8}
model_card:
  intended_use: A second reading of fine-needle aspirates, beside a pathologist's.
report:
  documents: [builtin/documents/factsheet.html.j2]
