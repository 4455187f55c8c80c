id: reliability/image-corruption
version: 2
property: reliability
title: Poorer image quality leaves the answer alone
question: >-
  If an image is noisier, blurred, lighter or darker, paler or more compressed, how often does the
  answer change?
method: >-
  Each file is saved again with each corruption, before the model's own preprocessing. For each step
  of strength, noise has 2% of white as its standard deviation, blur 0.25% of the shorter side,
  brightness moves by 5%, both up and down, and contrast falls by 15%. JPEG quality is 70, 50, 30,
  20 or 10. Blur is never under 0.3 pixels plus 0.1 for each step.
score: unsettled_by_corruption
statistic: each_share
better: lower
counts: get another answer with it
part: corruption
inputs: [image]
needs: [model]
parameters:
  strength:
    type: whole
    default: 2
    at_least: 1
    at_most: 5
    description: From 1, barely visible, to 5.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. Answers at most this far apart are the same.
  sample:
    type: whole
    default: 500
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That the model copes with other cameras, scanners, angles or scenes, or with changes chosen to
  mislead it.
