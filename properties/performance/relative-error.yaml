id: performance/relative-error
version: 1
property: performance
title: Predicted numbers are near the true ones, in percent
question: By what percentage of the true value is a prediction off, on average?
method: >-
  This is the mean absolute percentage error. The bounds are found with each error cut off at the
  cap, and all that was cut off is then added to the estimate and to the upper bound. An error at a
  true value of 0 has no percentage, and prevents a pass unless there is a floor.
score: relative_error
statistic: mean
better: lower
counts: average error, as a share of the true value,
range: [0, cap]
shown_as: percent
severity:
  regression: Off by, in percent
tasks: [regression]
needs: [label]
parameters:
  cap:
    type: number
    default: 2
    above: 0
    description: The bounds allow for unseen errors of up to this many times the true value.
  floor:
    type: number
    above: 0
    description: Where the true value is nearer to 0 than this, the error is divided by this instead.
does_not_show: >-
  Which way the errors go, or that errors too rare to occur in the test data stay under the cap. The
  measure favors low predictions, which can be off by 100% at most. It means little where 0 is an
  arbitrary point, as for temperatures.
