label: y
positive: 1
datasets: {test: data.csv}
models: {m: s}
history: history
checks: {metric: roc_auc, versus: previous, min: 0}
