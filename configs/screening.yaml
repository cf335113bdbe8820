# The smallest example: a table of four counts.
title: Screening 1,000 patients
description: The counts are made up.
label: ill
positive: yes
count: patients
datasets:
  clinic: data/screening.csv
models:
  screening test: {prediction: flagged}
betas: [0.5, 2]
