extends: ../house.yaml
title: Fraud in all channels
slices: [channel]
checks:    # added to those of the house
  - {metric: recall, versus: previous, no_worse_by: 0.05}
