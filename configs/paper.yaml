title: External validation on scans (simulated)
label: ill
positive: 1
cluster: patient    # each patient has several scans
datasets:
  validation: data/scans.csv
models:
  current: {score: current}
  retrained: {score: retrained}
baseline: current
thresholds: [0.3]    # from the protocol, not from this data
slices: [sex]
report:
  headline: [auroc, sensitivity, specificity, ppv, npv, brier, calibration_intercept, calibration_slope]
  documents: [builtin/documents/validation-table.tex.j2]
  figures: {width: 85mm, formats: [pdf]}
