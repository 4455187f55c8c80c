id: fairness/predictive-parity
version: 1
property: fairness.group
title: A favorable decision means the same in every group
question: >-
  Among cases that get the favorable outcome, how far apart are the groups in how often that is also
  the true outcome?
score: outcome_came_true
statistic: group_gap
better: lower
counts: truly have it
among: cases that get the favorable outcome
tasks: [classification]
needs: [protected, label, favorable]
parameters:
  by:
    type: attributes
    description: >-
      The attributes whose combinations form the groups. If left out, each of the target's is judged
      in turn.
does_not_show: >-
  How many deserving cases are turned down in each group, or that the recorded true outcomes are
  fair.
