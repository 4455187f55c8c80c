id: performance/mean-error
version: 2
property: performance
title: Predicted numbers are near the true ones
question: By how much is a prediction off, on average?
method: >-
  This is the mean absolute error. No bound on a mean is possible without a cap, so the bounds are
  found with each error cut off there. All that was cut off is then added to the upper one.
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
    description: The bounds allow for unseen errors of up to this size.
does_not_show: >-
  How large the worst errors are, or that errors too rare to occur in the test data stay under the
  cap. Set the cap to the largest error that is possible.
