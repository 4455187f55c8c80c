id: scalability/growth
version: 2
property: scalability
title: Time grows no faster than the volume
question: >-
  When many more cases are sent in one call, how often does the time for each case grow by more than
  the allowed factor?
method: >-
  Each scored row stands for one trial, which times a small and a large call on random rows of the
  data. The rows are altered a little, so that no cache has them.
score: slower_in_bulk
statistic: share
better: lower
counts: take over {factor} times as long for each case at {times} times the volume
among: timed trials
basis: machine
needs: [model]
parameters:
  rows:
    type: whole
    default: 256
    at_least: 1
    at_most: 10000
    description: The rows in the small call.
  times:
    type: whole
    default: 16
    at_least: 2
    at_most: 100
    description: How many times as large the other call is.
  factor:
    type: number
    default: 2
    above: 0
    description: A trial counts if the time per row grows by more than this.
  sample:
    type: whole
    default: 60
    at_least: 1
    description: How many trials there are.
does_not_show: >-
  How the model does at larger volumes than those tried, with many callers, or on another machine. A
  high fixed cost for each call hides some growth.
