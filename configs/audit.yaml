# For a scheduled job. The exit status is 1 unless every check passes.
title: Audit of the diagnosis model
label: diagnosis
positive: malignant
datasets:
  latest: data/cancer_test.csv    # or, with `history.every`, a path such as data/scored-${period}.csv
models:
  in service: {score: two_features}
  candidate: {score: all_features}
slices:
  - {column: texture, bins: [17, 21]}
min_slice: 30
checks:
  - {metric: roc_auc, min: 0.9}
  - {metric: roc_auc, model: candidate, versus: baseline, no_worse_by: 0.005, confident: true}
  - {metric: recall, at: 0.5, per: texture, model: candidate, min: 0.75}
  - {metric: f1, at: 0.5, versus: previous, no_worse_by: 0.05}
  - {metric: recall, at: 0.5, across: texture, max_difference: 0.2, severity: warn}
history: ../outputs/audit-history
model_card:
  intended_use: An example of an audit, on public data.
  limitations: Trained on 227 samples from one study. Not for clinical use.
  owner: Model team
  reviewers: [Risk team]
report:
  formats: [html, markdown, csv, junit, model-card]
  sign_off: true
