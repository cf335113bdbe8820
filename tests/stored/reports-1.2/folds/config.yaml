label: y
positive: a
folds: {fold: fold, repeat: repeat}
reference: old
datasets: {old: old.csv, new: new.csv}
models: {p: p_a}
checks:
- {metric: roc_auc, versus: reference, min: -0.2}
report:
  formats: [junit]
