id: fairness/parity-difference
version: 1
property: fairness.group
title: The gap in favorable outcomes between groups is small
question: >-
  How far apart are the most and the least favored group in how often they get the favorable
  outcome? A gap of 0 means equally often.
score: favorable_decision
statistic: group_gap
better: lower
counts: get the favorable outcome
tasks: [classification]
needs: [protected, favorable]
parameters:
  by:
    type: attributes
    description: >-
      The attributes whose combinations form the groups. If left out, each of the target's is judged
      in turn.
does_not_show: >-
  Why rates differ, or whether that is justified. Where the outcome is rare, a small gap can hide a
  large ratio.
