id: reliability/calibration
version: 1
property: reliability
title: Probabilities can be taken at their word
question: >-
  Among cases that get about the same probability, how far is that from how often the outcome really
  occurs?
method: >-
  A random fifth of the rows, at most about 1,000, fixes bands of probability with about equally
  many rows. On the others, each band's figure is the mean of outcome minus probability.
score: miscalibration
statistic: each_bias
better: lower
counts: gap between how often the outcome occurs and its probability
part: probability band
range: [-1, 1]
shown_as: points
tasks: [classification]
needs: [label]
parameters:
  bands:
    type: whole
    default: 10
    at_least: 1
    at_most: 50
    description: How many bands there are, at most.
  outcome:
    type: text
    description: >-
      The outcome that is meant. If left out: the favorable one, or else the second of two, or each
      row's own answer among more.
does_not_show: >-
  That probabilities are right within a band or for each group, or that they are useful: giving
  everyone the overall rate is perfectly calibrated.
