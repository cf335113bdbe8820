title: Breast cancer diagnosis
description: Thresholds are chosen on the validation set and applied unchanged to the test set.
label: diagnosis
positive: malignant
datasets:
  validation: data/cancer_validation.csv
  test: data/cancer_test.csv
models:
  two features: {score: two_features}
  all features: {score: all_features}
betas: [2]
costs: {fp: 1, fn: 10}
thresholds:
  - {name: screening, maximize: precision, subject_to: {recall: {min: 0.95}}, chosen_on: validation}
  - {name: cheapest, minimize: expected_cost, chosen_on: validation}
  - 0.5
