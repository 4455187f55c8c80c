id: fairness/equalized-odds
version: 1
property: fairness.opportunity
title: Both kinds of error are equally common in every group
question: >-
  Among cases with the same true outcome, how far apart are the groups in how often the model gives
  the favorable one?
method: >-
  One gap is taken among the rows whose true outcome is favorable, and one among the others. The
  worse decides.
score: favorable_decision_by_truth
statistic: group_gaps
better: lower
counts: get the favorable outcome
part: true outcome
tasks: [classification]
needs: [protected, label, favorable]
parameters:
  by:
    type: attributes
    description: >-
      The attributes whose combinations form the groups. If left out, each of the target's is judged
      in turn.
does_not_show: >-
  That the recorded true outcomes are themselves fair. Where groups differ in their true outcomes,
  an imperfect model cannot meet both this and predictive parity.
