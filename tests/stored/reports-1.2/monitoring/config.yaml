label: y
positive: a
datasets:
  test: test-${MONTH}.csv
  live: {path: 'live-${MONTH}.csv', labelled: false}
reference: test
models: {p: p_a}
history: {path: history, period: '${MONTH}'}
checks:
- {metric: roc_auc, dataset: test, versus: previous, min: -0.2}
- {metric: psi, max: 0.25, severity: warn}
report:
  formats: [junit]
