id: performance/auc
version: 1
property: performance
title: Cases are ranked in the right order
question: >-
  Of two cases, one with the outcome and one without, how often does the first get the higher
  probability? 0.5 is no better than a coin, and 1 is always.
method: This is the area under the ROC curve, with ties as halves.
score: outcome_probability
statistic: concordance
better: higher
counts: chance that a case with the outcome is ranked above one without
tasks: [classification]
needs: [label]
parameters:
  outcome:
    type: text
    description: The outcome that is meant. The favorable one if left out.
does_not_show: >-
  That the decisions are right at the threshold in use, or that the probabilities can be taken at
  their word.
