id: testability/repeatability
version: 1
property: testability
title: The same case always gets the same answer
question: >-
  Does an answer, or its probability, ever change when the case is put again, in another order, with
  other cases, or alone?
method: >-
  Differences under 1 in 100,000 are taken as rounding. For a number, that is of its own size or the
  median answer's, whichever is larger.
score: unrepeatable_answer
statistic: share
better: lower
counts: get another answer when put again
strict: true
needs: [model]
parameters:
  sample:
    type: whole
    default: 400
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That answers stay the same over time, on another machine or with other versions of the libraries.
