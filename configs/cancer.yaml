title: Breast cancer diagnosis
label: diagnosis
positive: malignant
id: sample
datasets:
  validation: {path: data/cancer_validation.csv, role: selection}
  test: {path: data/cancer_test.csv, role: holdout}
models:
  two features: {score: two_features}
  all features: {score: all_features}
costs: {fp: 1, fn: 10}
thresholds:
  - {name: screening, maximize: precision, subject_to: {recall: {min: 0.95}}}
  - {name: cheapest, minimize: expected_cost}
slices:
  - {column: texture, bins: [17, 21]}
checks:
  - {metric: roc_auc, model: all features, min: 0.95, confident: true}
