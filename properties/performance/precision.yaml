id: performance/precision
version: 1
property: performance
title: A predicted outcome comes true
question: Among cases for which the model predicts the outcome, how often is that right?
score: outcome_came_true
statistic: share
better: higher
counts: truly have it
among: cases that are given the outcome
tasks: [classification]
needs: [label]
parameters:
  outcome:
    type: text
    description: The outcome that is meant. The favorable one if left out.
does_not_show: >-
  How many cases with the outcome are missed. A model that predicts it only for the surest cases
  scores high.
