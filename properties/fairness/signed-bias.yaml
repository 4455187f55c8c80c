id: fairness/signed-bias
version: 1
property: fairness.group
title: No group's numbers are predicted too high or too low
question: For some protected group, are the predictions too high or too low on average?
method: >-
  This is the mean of prediction minus true value, in the group where it is furthest from 0. A
  negative figure says that the predictions are too low. Every error counts in full.
score: absolute_error
statistic: group_bias
better: lower
counts: average error, with its sign
range: [0, cap]
tasks: [regression]
needs: [protected, label]
parameters:
  by:
    type: attributes
    description: >-
      The attributes whose combinations form the groups. If left out, each of the target's is judged
      in turn.
  cap:
    type: number
    required: true
    above: 0
    description: The bounds allow for unseen errors of this size, or as large as the largest seen.
does_not_show: >-
  That single predictions are close, since errors in both directions cancel. Nor that the true values
  are themselves fair. Two groups can each meet the limit, on opposite sides of 0.
