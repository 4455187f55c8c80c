id: performance/accuracy
version: 1
property: performance
title: Right predictions
question: How often does the prediction equal the true outcome?
score: right_prediction
statistic: share
better: higher
counts: get the right prediction
severity:
  classification: Model’s own certainty
  regression: Off by
needs: [label]
parameters:
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. A prediction off by at most this is right.
does_not_show: >-
  That rare outcomes are recognized. Where one outcome is common, a model that always predicts it
  is right most of the time.
