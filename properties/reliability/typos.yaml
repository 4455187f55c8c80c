id: reliability/typos
version: 1
property: reliability
title: Typos leave the answer alone
question: If a text is typed again with a few slips, how often does the answer change?
method: >-
  Each text gets one copy, in which some random words have a letter swapped, dropped, doubled or
  replaced by its neighbor on an English keyboard. Words with digits stay as they are.
score: unsettled_by_typos
statistic: share
better: lower
counts: get another answer after a few typos
inputs: [text]
needs: [model]
parameters:
  rate:
    type: number
    default: 0.05
    above: 0
    at_most: 1
    description: The share of words that get a typo, rounded up.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. Answers at most this far apart are the same.
  sample:
    type: whole
    default: 2000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That real slips are like these, or that the model withstands rewording or changes chosen to
  mislead it. A typo can also change what a text means.
