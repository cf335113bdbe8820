label: y
positive: a
datasets: {validation: validation.csv, test: test.csv}
models: {p: p_a}
costs: {fp: 1, fn: 4}
find_slices: [age]
metrics:
  gain: {formula: (tp - fp) / n, better: higher}
thresholds:
- {name: best, maximize: f1, chosen_on: validation}
- {name: queue, top: 10%}
checks:
- {metric: recall, at: best, min: 0.3, confident: true}
report:
  formats: [junit]
