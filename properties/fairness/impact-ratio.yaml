id: fairness/impact-ratio
version: 1
property: fairness.group
title: Groups get the favorable outcome about equally often
question: >-
  How often does the least favored group get the favorable outcome, compared with the most favored
  group? A ratio of 1 means equally often.
score: favorable_decision
statistic: group_ratio
better: higher
counts: get the favorable outcome
tasks: [classification]
needs: [protected, favorable]
parameters:
  by:
    type: attributes
    description: >-
      The attributes whose combinations form the groups. If left out, each of the target's is
      judged in turn.
does_not_show: >-
  Why rates differ, whether a difference is justified or lawful, or that any one person is treated
  fairly.
