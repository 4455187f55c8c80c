id: fairness/scoring-rate-ratio
version: 1
property: fairness.group
title: Groups get a good score about equally often
question: >-
  How often does the least favored group score better than the median, compared with the most
  favored group? A ratio of 1 means equally often.
method: >-
  The score is the model's number, or its probability of the favorable outcome. The median is that
  of the whole sample, and a score equal to it is not better.
score: good_score
statistic: group_ratio
better: higher
counts: score better than the median
needs: [protected]
parameters:
  by:
    type: attributes
    description: >-
      The attributes whose combinations form the groups. If left out, each of the target's is judged
      in turn.
  best:
    type: text
    default: high
    choices: [high, low]
    description: Whether high or low scores benefit the person.
does_not_show: >-
  What happens at the score where decisions are really made, or why rates differ. The bounds treat
  the median as fixed, although it comes from the same rows.
