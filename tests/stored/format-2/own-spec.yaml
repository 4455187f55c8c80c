format: 1
id: performance/right-decisions
version: 1
property: performance
title: Right decisions
question: How often is the decision right?
score: right_prediction
statistic: share
better: higher
counts: get the right decision
tasks: [classification]
needs: [label]
parameters:
  tolerance:
    type: number
    at_least: 0
    description: For regression, how far off is still right.
does_not_show: That rare outcomes are recognized.
