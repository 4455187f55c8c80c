id: reliability/noise-sensitivity
version: 2
property: reliability
title: Small errors in the input leave the answer alone
question: If a case is entered again with small random errors, how often does the answer change?
method: >-
  Each row gets one noisy copy. Numbers get normal noise and stay within the data's range. Whole
  ones are rounded at random, so that small counts move too. A category may take another row's
  value. A 0 stays in a column that is mostly 0.
score: unsettled_by_noise
statistic: share
better: lower
counts: get another answer after small random errors
inputs: [table]
needs: [model]
parameters:
  noise:
    type: number
    default: 0.05
    above: 0
    description: >-
      The noise's standard deviation, as a share of each input's own with outliers pulled in.
  swaps:
    type: number
    default: 0.01
    at_least: 0
    at_most: 1
    description: The chance that a category takes another row's value.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. Answers at most this far apart are the same.
  sample:
    type: whole
    default: 20000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That real errors are this small or this random, or that the model withstands changes chosen to
  mislead it.
