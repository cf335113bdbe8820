title: Several scans for each patient
description: The data is simulated.
label: ill
positive: 1
cluster: patient
datasets:
  test: data/scans.csv
models:
  current: {score: current}
  retrained: {score: retrained}
baseline: current
