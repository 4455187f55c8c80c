id: scalability/slow-calls
version: 1
property: scalability
title: Single calls are fast
question: How often does the model take longer than the allowed time to answer one case?
method: Each row is put to the model alone, after it has warmed up, and the wall time is taken.
score: slow_call
statistic: share
better: lower
counts: take longer than {seconds} seconds
basis: machine
needs: [model]
parameters:
  seconds:
    type: number
    default: 0.1
    above: 0
    description: A longer call is slow.
  sample:
    type: whole
    default: 300
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  How fast the model is on another machine, under load or behind a network. Calls on one machine are
  not independent, so the bounds are a guide.
