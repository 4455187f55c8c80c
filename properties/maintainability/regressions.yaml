id: maintainability/regressions
version: 2
property: maintainability
title: A new version keeps what was right
question: Of the cases that one version of the model gets right, how many does the next get wrong?
method: >-
  With a previous_model, that is the earlier version and this one the later. Otherwise this is the
  earlier, and the later is trained by the same recipe on a random 90% of train_data. The finding
  is inconclusive if that would leave a part of the model as it is, or if previous_model is a copy
  of this one.
score: turned_wrong
statistic: share
better: lower
counts: are wrong in the later one
among: cases that the earlier version gets right
needs: [model, label]
parameters:
  against:
    type: text
    choices: [previous, retrained]
    description: Insists on one of the two comparisons.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. A prediction off by at most this is right.
does_not_show: >-
  That the code and the process behind the model are maintainable, that previous_model is really the
  version in use, or how retraining on new data will go. The bounds cover the test rows, not the
  luck of one retraining.
