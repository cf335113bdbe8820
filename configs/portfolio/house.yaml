label: outcome
positive: fraud
count: n
datasets:
  payments: ../data/simulated_payments.csv
models: {fraud model: score}
decide: recall
history: {path: ../../outputs/history/, every: month, column: month, date_format: "%Y-%m"}
checks:
  - {metric: roc_auc, min: 0.85}
  - {metric: recall, min: 0.4, warn: {min: 0.7}}
