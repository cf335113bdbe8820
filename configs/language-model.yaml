title: Three prompts for sentiment (simulated)
label: sentiment
classes: [negative, neutral, positive]
ordinal: false
id: [question, seed]
cluster: question    # the seeds of one question are not independent
datasets:
  test: data/simulated_answers.csv
models_from: {column: prompt, prediction: answer, abstain: rest}
baseline: plain
