title: Fraud model, ${period} (simulated)
label: outcome
positive: fraud
id: payment
datasets:
  payments:
    path: data/simulated_log.csv
    # A payment without a chargeback after 45 days is genuine.
    labels: {path: data/simulated_chargebacks.csv, absent: genuine, mature_after_days: 45}
models: {fraud model: score}
history:
  path: ../outputs/weekly-history
  every: week
  column: scored_at
  period: 2025-W26    # where this log ends. Delete the line on a schedule
checks:
  - {metric: roc_auc, min: 0.8, warn: {min: 0.85}}
  - {metric: precision, min: 0.5}
  - {metric: recall, versus: previous, no_worse_by: 0, tolerate_noise: true}
