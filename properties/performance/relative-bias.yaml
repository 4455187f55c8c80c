id: performance/relative-bias
version: 1
property: performance
title: Predicted numbers are neither too high nor too low
question: >-
  By what share of the true values' spread are the predictions too high or too low, on average? Each
  protected group is judged by itself. If the target names no protected attribute, all rows are
  judged together.
method: >-
  This is the mean of prediction minus true value, in the group where it is furthest from 0. It is
  given as a share of the spread, which is how far all the true values lie from their mean, on
  average. A negative figure says that the predictions are too low.
score: error_size
statistic: relative_bias
better: lower
counts: average error, as a share of the spread
tasks: [regression]
needs: [label]
parameters:
  by:
    type: attributes
    description: >-
      The attributes whose combinations form the groups. If left out, each of the target's is judged
      in turn.
  deviations:
    type: number
    default: 4
    at_least: 1
    description: >-
      The bounds allow for unseen errors of this many standard deviations of the true values, or as
      large as the largest error of the model or of a constant.
does_not_show: >-
  That single predictions are close, since errors in both directions cancel. Nor that the true values
  are themselves fair. Two groups can each meet the limit, on opposite sides of 0.
