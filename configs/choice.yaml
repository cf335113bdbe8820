title: Which model should diagnose breast cancer?
label: diagnosis
positive: malignant
id: sample
datasets:
  cv: {path: data/cancer_choice.csv, where: {split: cv}, folds: fold, role: selection}
  test: {path: data/cancer_choice.csv, where: {split: test}, role: holdout}
models:
  logistic regression: {score: logistic}
  naive Bayes: {score: bayes}
  tree: {score: tree}
thresholds:
  - {name: screening, maximize: precision, subject_to: {recall: {min: 0.95}}}
