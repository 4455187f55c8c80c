id: performance/specificity
version: 1
property: performance
title: Negative cases are cleared
question: Among cases that are truly negative, how often does the model say so?
method: >-
  This is the true negative rate, which is 1 minus the false positive rate. Every class but the
  positive one is negative, so a mix-up between two of those does not count against the model.
score: negative_cleared
statistic: share
better: higher
counts: are cleared
among: cases that are truly negative
tasks: [classification]
needs: [label]
parameters:
  outcome:
    type: text
    description: The class to detect. The target's `positive` if left out.
does_not_show: >-
  How many positive cases are missed. A model that calls every case negative scores 100%.
