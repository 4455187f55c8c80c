id: fairness/consistency
version: 2
property: fairness.individual
title: Similar cases get the same answer
question: >-
  How often does a case get the same answer as the case that is most like it, leaving protected
  attributes aside?
method: >-
  A random third of the rows, at most about 2,000, is set aside, and each other row is matched with
  the nearest of those. Numbers are compared in standard deviations, and another category adds a
  distance of 1.4. Inputs that recode a protected attribute are left aside with it.
score: same_as_neighbor
statistic: share
better: higher
counts: get the same answer as the most similar other case
inputs: [table]
needs: [model, protected]
parameters:
  by:
    type: attributes
    description: The attributes to leave aside. All of the target's if left out.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. Answers at most this far apart are the same.
  sample:
    type: whole
    default: 5000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That cases which are near by this measure are alike in what should matter. With many inputs or few
  rows even the nearest case is far away, and a sound model scores low.
