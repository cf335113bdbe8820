title: All ten digits
label: digit
classes: auto
datasets:
  test: data/digits_all.csv
models:
  naive Bayes: {prediction: bayes}
  logistic regression: {scores: "p_{class}"}
