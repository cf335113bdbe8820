title: Which model finds the eights best?
description: Six classifiers, on the 300 handwritten digits that they were trained on and on 600 others.
label: eight
positive: 1
datasets:
  test: {path: data/digits_eight.csv, where: {split: test}}
  train: {path: data/digits_eight.csv, where: {split: train}}  # by its name, it has the role `train`
models:
  logistic regression: {score: logistic}
  nearest neighbours: {score: neighbours}
  random forest: {score: forest}
  gradient boosting: {score: boosting}
  decision tree: {score: tree}
  naive Bayes: {score: bayes}
thresholds: [0.3]
decide: average_precision
