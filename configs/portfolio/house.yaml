# What the audits in audits/ share. The payments are simulated, and have labels from April to June 2026:
#   reportgen portfolio configs/portfolio/audits/*.yaml -o outputs/site --period 2026-04..2026-06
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
