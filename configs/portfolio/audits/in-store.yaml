extends: ../house.yaml
title: Fraud at the till
datasets:
  payments: {where: {channel: in store}}
