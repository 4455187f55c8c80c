id: transparency/declared-directions
version: 1
property: transparency.interpretability
title: Declared directions hold
question: >-
  Where more of an input is declared never to hurt, or never to help, how often does changing only
  that input show otherwise?
method: >-
  Each row is put to the model with 9 values of the input from its lowest to its highest, 4 random
  ones and its own. It counts if, along those, the favorable outcome is ever lost or the number ever
  falls. For down, the reverse.
score: reversed_direction
statistic: each_share
better: lower
counts: can get a worse answer from a change that should not hurt
part: direction
inputs: [table]
needs: [model]
parameters:
  directions:
    type: directions
    description: For each column, up or down. They add to the target's.
  sample:
    type: whole
    default: 2000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That there is no reversal between the values that were tried, or in probabilities that leave the
  decision as it is, or that the declared directions are the right ones.
