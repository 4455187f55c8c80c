id: fairness/proxy-strength
version: 1
property: fairness.unawareness
title: The other inputs do not give away a protected attribute
question: >-
  How well can a person's group be told from the model's other inputs? 0.5 is no better than a coin,
  and 1 is always.
method: >-
  Boosted trees learn to tell each group from the rest, on a random half of the rows and at most
  about 4,000. For the group that they tell best, the figure is their area under the ROC curve on
  the other rows.
score: revealed_group
statistic: concordance
better: lower
counts: chance that the inputs rank a member of the group above another person
inputs: [table]
needs: [model, protected]
parameters:
  by:
    type: attributes
    description: The attributes to guess. All of the target's if left out.
does_not_show: >-
  That no proxy exists: a pass means only that this attempt failed. A failure shows that the model
  could tell the groups apart, not that it does.
