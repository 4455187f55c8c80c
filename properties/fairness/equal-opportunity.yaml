id: fairness/equal-opportunity
version: 1
property: fairness.opportunity
title: Qualified cases fare equally well in every group
question: >-
  Among cases whose true outcome is favorable, how far apart are the groups in how often the model
  gives it to them? A gap of 0 means equally often.
score: merited_favorable_decision
statistic: group_gap
better: lower
counts: get the favorable outcome
among: cases whose true outcome is favorable
tasks: [classification]
needs: [protected, label, favorable]
parameters:
  by:
    type: attributes
    description: >-
      The attributes whose combinations form the groups. If left out, each of the target's is
      judged in turn.
does_not_show: >-
  That the recorded true outcomes are themselves fair, or how cases with an unfavorable true outcome
  are treated.
