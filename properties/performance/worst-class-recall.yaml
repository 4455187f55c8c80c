id: performance/worst-class-recall
version: 1
property: performance
title: Every outcome is recognized
question: >-
  For the true outcome that the model is worst at, how often does it predict that outcome? A model
  that always gives one answer scores 0.
method: >-
  This is the lowest recall of any class. For regression there are two: up to the median true
  outcome, and above it. That median comes from a random fifth of the rows, at most about 500.
score: class_recall
statistic: worst_share
better: higher
counts: are recognized
severity:
  classification: Model’s own certainty
  regression: Off by
needs: [label]
does_not_show: >-
  That the model is good enough for its use. This is a floor: guessing between two outcomes already
  reaches 50%.
