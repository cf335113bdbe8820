title: Diagnosis of breast tumours
label: diagnosis
positive: malignant
datasets:
  test: data/cancer_test.csv
models:
  all features: {score: all_features}
checks:
  - {metric: sensitivity, min: 0.8}
report:
  documents: [facts.html.j2]
