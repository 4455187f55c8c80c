id: legality/prohibited-influence
version: 2
property: legality
title: Prohibited inputs have no influence
question: If only a prohibited input is changed, does the answer, or its probability, ever change?
method: >-
  Each row is tried with every value that the data has or the model knows. Inputs that recode the
  prohibited one change with it. If there are over 128 numbers or 1,000 other values, a row gets up
  to 128 of them and 8 more at random. Those 128 are the most common values, or numbers that are
  spread from the lowest to the highest.
score: prohibited_influence
statistic: each_share
better: lower
counts: are influenced by it
part: prohibited input
strict: true
inputs: [table]
needs: [model]
parameters:
  prohibited:
    type: prohibited
    description: Columns or protected attributes. They add to the target's.
  sample:
    type: whole
    default: 2000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That the model is lawful, that the list of prohibited inputs is complete, or that other inputs do
  not stand in for them. Values that were not tried may still have an influence.
