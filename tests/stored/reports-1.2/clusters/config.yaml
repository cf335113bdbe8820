label: y
positive: a
cluster: patient
weight: w
datasets: {test: test.csv}
models: {p: p_a, q: q_a}
slices:
- {column: g, calibration: true}
prevalences: [0.05]
checks:
- {metric: roc_auc, min: 0.6, confident: true}
- {metric: roc_auc, model: q, versus: baseline, min: -0.2}
- {metric: recall, across: g, max_difference: 0.5}
report:
  formats: [html, csv, junit]
  sections: [summary, checks, findings, comparison, metrics]
