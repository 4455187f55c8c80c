id: performance/recall
version: 1
property: performance
title: A true outcome is found
question: Among cases that truly have the outcome, how often does the model predict it?
score: outcome_found
statistic: share
better: higher
counts: are given it
among: cases that truly have the outcome
tasks: [classification]
needs: [label]
parameters:
  outcome:
    type: text
    description: The outcome that is meant. The favorable one if left out.
does_not_show: >-
  How many other cases are given the outcome wrongly. A model that always predicts it scores 100%.
