# A weekly fraud audit with late labels, on simulated payments. Fill its history with:
#   reportgen run configs/weekly.yaml --period 2025-W01..2025-W26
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
  period: 2025-W26    # where the log ends. On a schedule, leave it out for the last week whose labels are mature
checks:
  - {metric: roc_auc, min: 0.8, warn: {min: 0.85}}
  - {metric: precision, min: 0.5}
