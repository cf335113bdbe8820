title: Is this digit a nine?
description: Three classifiers on 450 handwritten digits that none of them was trained on.
label: digit
positive: 9
negative: rest
datasets:
  test: data/digits_nine.csv
models:
  logistic regression: {score: logistic}
  random forest: {score: forest}
  decision tree: {score: tree}
betas: [0.5, 2]
