title: Where the two-feature model fails
label: diagnosis
positive: malignant
id: sample
datasets:
  held out: data/cancer_[tv]*.csv
models:
  two features: {score: two_features}
slices:
  - {column: radius, bins: [13, 15, 17]}
  - {column: texture, bins: [17, 21]}
worst_errors: {rows: 5, columns: [radius, texture]}
