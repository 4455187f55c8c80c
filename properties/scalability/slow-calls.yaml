id: scalability/slow-calls
version: 2
property: scalability
title: Single calls are fast
question: >-
  How often does the model take longer than the allowed time to answer one new case?
method: >-
  Each row is put alone to a fresh, warmed-up copy of the model, and the wall time is taken. Where
  there is no copy, as for an endpoint, the row is altered a little, so that no cache has it.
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
