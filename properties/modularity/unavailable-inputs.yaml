id: modularity/unavailable-inputs
version: 2
property: modularity
title: The model copes when one source of inputs fails
question: How much accuracy is lost when one group of inputs is unavailable?
method: >-
  Every row is scored with and without each of the declared feature_groups. Each input outside them
  is a group of its own. An input that copies or recodes a group's column is lost with it. No answer
  counts as a wrong one.
score: lost_accuracy
statistic: each_mean
better: lower
counts: loss of accuracy
part: group of inputs
range: [-1, 1]
shown_as: points
inputs: [table]
needs: [model, label]
parameters:
  feature_groups:
    type: feature_groups
    description: For each group, its columns. They add to the target's.
  fill:
    type: text
    default: typical
    choices: [typical, blank]
    description: >-
      What stands in for the group: each input's median or most common value, or blanks.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. A prediction off by at most this is right.
  sample:
    type: whole
    default: 10000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That the software is modular, what happens when two sources fail together, or who bears the loss.
