id: fairness/proxy-strength
version: 2
property: fairness.unawareness
title: The other inputs do not give away a protected attribute
question: >-
  For the group that a trial finds easiest to recognize, how well can its members be told from the
  model's other inputs? 0.5 is no better than a coin, and 1 is always.
method: >-
  A random half of the rows, at most about 12,000, is set aside for the trial. There, boosted trees
  learn to tell each group from the rest. They see every input but the attribute's own columns, and
  the best weighted sum of those. Groups that the target's bands or replacements merge are tried
  too. The figure is the area under the ROC curve on the other rows. A group with too few rows to try
  blocks a pass, and rows whose group is not recorded count in the worst way.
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
