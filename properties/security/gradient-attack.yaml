id: security/gradient-attack
version: 2
property: security
title: Decisions withstand invisible changes to an image
question: >-
  How often can an attacker who knows the model change its answer, by moving every pixel a little?
method: >-
  This is projected gradient descent on the image as the model sees it, after resizing and cropping,
  towards each of the three nearest classes. Where it fails, random changes test the gradient. An
  image whose gradient is missing, or does not predict their effect, counts in the worst way.
score: flipped_by_gradients
statistic: share
better: lower
counts: can be given another answer by the attack
inputs: [image]
needs: [model]
parameters:
  budget:
    type: number
    default: 2
    above: 0
    at_most: 255
    description: How far each pixel may move, in levels of 255.
  steps:
    type: whole
    default: 10
    at_least: 1
    at_most: 1000
    description: The steps of the attack.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. Answers at most this far apart are the same.
  sample:
    type: whole
    default: 200
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That the model is secure: a pass means only that this attack failed, and better ones may succeed.
  Changed pixels are not rounded to whole levels, so a real file may need a little more.
