id: test
requirements:
- at_most: 0.3
  id: errors
  spec: reliability/prediction-errors
- at_least: 0.7
  id: auc
  spec: performance/auc
- at_least: 0.6
  id: ratio
  spec: fairness/impact-ratio
title: Test
version: 1
