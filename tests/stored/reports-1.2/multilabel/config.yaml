multilabel: [a, b, c]
datasets: {test: test.csv}
models:
  p: {scores: 'p_{class}'}
  q: {scores: 'q_{class}'}
report:
  formats: [model-card]
