id: reliability/prediction-errors
version: 1
property: reliability
title: Wrong predictions
question: How often is a prediction wrong?
score: wrong_prediction
statistic: share
better: lower
counts: get a wrong prediction
severity:
  classification: Model’s own certainty
  regression: Off by
needs: [label]
parameters:
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. A prediction off by more than this is wrong.
does_not_show: >-
  Who bears the errors, how much harm they do, or whether right predictions are made for the right
  reasons.
