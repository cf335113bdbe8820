# A paper's main table, as validation-table.tex, in the paper's own words.
title: Validation on scans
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
report:
  headline: [auroc, sensitivity, specificity, ppv, npv, brier, calibration_slope]
  documents: [builtin/documents/validation-table.tex.j2]
