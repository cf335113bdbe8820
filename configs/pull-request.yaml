title: Gate for the diagnosis model
label: diagnosis
positive: malignant
datasets:
  test: data/cancer_test.csv
models:
  in service: {score: two_features}    # the first model is the baseline
  candidate: {score: all_features}
slices:
  - {column: texture, bins: [17, 21]}
checks:
  # Hard limits, which also hold where the data is too small to show a loss.
  - {metric: roc_auc, versus: baseline, no_worse_by: 0.01, warn: {no_worse_by: 0}}
  - {metric: log_loss, versus: baseline, no_worse_by: 0.1, relative: true}
  # Within a slice, any loss blocks the change, unless noise can explain it.
  - {metric: recall, per: texture, versus: baseline, no_worse_by: 0, tolerate_noise: true}
report:
  formats: [html, markdown, csv, junit]
  documents: [builtin/documents/pull-request.md.j2]    # a short comment, as pull-request.md
