id: safety/rules
version: 2
property: safety
title: Declared rules hold
question: Can a search find any valid input on which the model breaks a declared rule?
method: >-
  Every row of the table is tried as it stands, whatever the sample. Each drawn row is then changed
  to meet the rule's conditions, and a search varies its inputs over the data's range, alone and
  together. It follows the model's gradients, splits, probabilities or decisions. The evidence holds
  each counterexample.
score: broken_rule
statistic: each_share
better: lower
counts: lead the search to a counterexample
part: rule
strict: true
inputs: [table]
needs: [model]
parameters:
  rules:
    type: rules
    description: >-
      For each rule, conditions on the inputs and the allowed answers. They add to the target's.
  queries:
    type: whole
    default: 50
    at_least: 1
    at_most: 10000
    description: The random variants that are tried from each row, after the guided search.
  sample:
    type: whole
    default: 1000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That the rules always hold: a pass means only that this search failed, and is no proof. A
  counterexample is valid input by input, but may be a case that never occurs.
