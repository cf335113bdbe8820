title: Who is approved?
description: Simulated applicants for credit. Those with a predicted risk under 15% are approved.
label: default
positive: 1
datasets:
  applicants: data/simulated_applicants.csv
models:
  scorecard: {score: pd}
thresholds: [0.15]
fairness:
  groups: [sex, {column: age, bins: [30, 60]}, [sex, {column: age, bins: [30, 60]}]]
  favourable: negative # the model flags defaults, so it is good not to be flagged
  min_share: 0.02
checks:
  - {metric: impact_ratio, min: 0.75, warn: {min: 0.85}}
