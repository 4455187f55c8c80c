id: usability/few-reasons
version: 1
property: usability
title: A few reasons explain each answer
question: How often do a few inputs account for most of an answer, so that it can be put into words?
method: Reasons are SHAP values, and their weight is their size.
score: explained_briefly
statistic: share
better: higher
counts: are mostly explained by {reasons} reasons or fewer
inputs: [table]
needs: [model]
parameters:
  reasons:
    type: whole
    default: 5
    at_least: 1
    description: How many reasons a person can take in.
  weight:
    type: number
    default: 0.75
    above: 0
    at_most: 1
    description: The share of the weight of all reasons that they must carry.
  sample:
    type: whole
    default: 1000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That people understand or accept the reasons. A model with no more inputs than the allowed reasons
  passes by construction.
