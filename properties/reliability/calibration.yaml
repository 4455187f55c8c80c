id: reliability/calibration
version: 2
property: reliability
title: Probabilities can be taken at their word
question: >-
  Among cases that get about the same probability, how far is that from how often the outcome really
  occurs?
method: >-
  The bins are fixed: 5 points wide, with narrower ones below 1% and above 99%, and an edge at the
  decision threshold. A band is any run of bins on one side of the threshold, and its figure is the
  mean of outcome minus probability. The limit must be shown for each side as a whole, for every
  band that has its share of the rows, and for any band of ten rows or more whose gap chance does
  not explain.
score: stated_probability
statistic: each_band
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
    description: A band has its share of the rows once it holds one in so many.
  outcome:
    type: text
    description: >-
      The outcome that is meant. If left out: the positive one, or else the favorable one, or else
      the second of two, or each row's own answer among more.
does_not_show: >-
  That probabilities are right within a bin, for a handful of cases or for each group, or that they
  are useful: giving everyone the overall rate is perfectly calibrated.
