id: performance/mean-error
version: 1
property: performance
title: Predicted numbers are near the true ones
question: By how much is a prediction off, on average?
method: >-
  This is the mean absolute error, with each error cut off at the cap. No bound on a mean is
  possible without one.
score: absolute_error
statistic: mean
better: lower
counts: average error
range: [0, cap]
shown_as: number
severity:
  regression: Off by
tasks: [regression]
needs: [label]
parameters:
  cap:
    type: number
    required: true
    above: 0
    description: A larger error counts as this much.
does_not_show: >-
  How large the worst errors are: one beyond the cap counts as the cap. Set the cap to the largest
  error that is possible.
