id: security/evasion
version: 2
property: security
title: Decisions withstand small, deliberate changes
question: >-
  How often can an attacker who may query the model change its answer, with small changes that leave
  the case valid?
method: >-
  From each row, a search tries every input and moves together all that help. It follows the model's
  gradients, splits, probabilities or decisions, and then tries random variants. Numbers stay within
  the budget and the data's range; a whole number may always move by 1. The evidence holds each
  successful change.
score: flipped_by_attack
statistic: share
better: lower
counts: can be given another answer by the attack
inputs: [table]
needs: [model]
parameters:
  budget:
    type: number
    default: 0.05
    above: 0
    description: >-
      How far each number may move, as a share of its standard deviation with outliers pulled in.
  categories:
    type: whole
    at_least: 0
    description: >-
      How many categories may change. If left out, the budget's share of them, rounded down, but at
      least 1 where the answers rest mostly on categories.
  columns:
    type: columns
    description: The inputs that the attacker controls, with any that recode them. All if left out.
  queries:
    type: whole
    default: 100
    at_least: 1
    at_most: 10000
    description: The random variants that are tried from each row, after the guided search.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. Answers at most this far apart are the same.
  sample:
    type: whole
    default: 1000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That the model is secure: a pass means only that this attack failed. Better attacks and larger
  changes may succeed, and poisoning, theft and the system around the model are not examined.
