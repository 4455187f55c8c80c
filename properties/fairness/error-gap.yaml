id: fairness/error-gap
version: 1
property: fairness.group
title: Errors are equally common in every group
question: >-
  How far apart are the groups in how often the prediction is wrong, or for numbers too far off?
score: wrong_prediction
statistic: group_gap
better: lower
counts: get a wrong prediction
needs: [protected, label]
parameters:
  by:
    type: attributes
    description: >-
      The attributes whose combinations form the groups. If left out, each of the target's is judged
      in turn.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. A prediction off by at most this is right.
does_not_show: >-
  Which way the errors go: one group may be overrated as often as another is underrated.
