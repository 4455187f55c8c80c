id: performance/sensitivity
version: 1
property: performance
title: Positive cases are detected
question: Among cases that are truly positive, how often does the model say so?
method: This is the true positive rate, which is the recall of the positive class.
score: positive_detected
statistic: share
better: higher
counts: are detected
among: cases that are truly positive
tasks: [classification]
needs: [label]
parameters:
  outcome:
    type: text
    description: The class to detect. The target's `positive` if left out.
does_not_show: >-
  How many negative cases get a false alarm. A model that calls every case positive scores 100%.
