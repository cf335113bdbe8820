label: y
classes: [a, b, c]
count: n
id: id
worst_errors: 2
datasets: {test: test.csv}
models:
  p: {scores: 'p_{class}'}
  r: {prediction: hedged, abstain: unsure}
report:
  formats: [markdown]
  sections: [summary, findings, metrics]
