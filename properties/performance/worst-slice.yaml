id: performance/worst-slice
version: 1
property: performance
title: Predictions are right in every declared slice
question: >-
  In the declared kind of case that the model is worst at, how often is the prediction right?
score: right_in_slice
statistic: each_share
better: higher
counts: get the right prediction
part: slice
severity:
  classification: Model’s own certainty
  regression: Off by
needs: [label]
parameters:
  slices:
    type: slices
    description: For each slice, conditions on columns. They add to the target's.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. A prediction off by at most this is right.
does_not_show: How the model does on kinds of case that nobody declared.
