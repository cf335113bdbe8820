extends: ../house.yaml
title: Fraud in online payments
datasets:
  payments: {where: {channel: e-commerce}}
