title: Validation of the rating model, 2025 (simulated)
label: default
positive: 1
count: loans    # each row stands for so many loans
reference: development
datasets:
  development: {path: data/simulated_loans.csv, where: {year: 2023}}
  "2025": {path: data/simulated_loans.csv, where: {year: 2025}}
models:
  scorecard: {score: pd}
thresholds: []    # grades are no yes-or-no decision
slices:
  - {column: grade, order: [AAA, AA, A, BBB, BB, B, CCC], calibration: true}
checks:
  - {metric: gini, min: 0.4, warn: {min: 0.5}}
  - {metric: gini, versus: reference, no_worse_by: 0.2, relative: true}
  - {metric: psi, max: 0.25, warn: {max: 0.1}}
  - {metric: observed_expected, min: 0.8, max: 1.25, severity: warn}
model_card: {owner: Credit modelling, reviewers: [Model validation]}
report:
  formats: [html, markdown, csv, xlsx]
  sign_off: true
