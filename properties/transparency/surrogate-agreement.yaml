id: transparency/surrogate-agreement
version: 1
property: transparency.interpretability
title: A small decision tree gives the same answers
question: >-
  How often does a tree that a person could follow by hand give the same answer as the model?
method: >-
  The tree is fitted to the model's answers on a random third of the rows, at most about 4,000, and
  tried on the others.
score: agrees_with_surrogate
statistic: share
better: higher
counts: get the same answer from a decision tree with {leaves} leaves
inputs: [table]
needs: [model]
parameters:
  leaves:
    type: whole
    default: 16
    at_least: 2
    at_most: 256
    description: The most leaves that the tree may have.
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. Answers at most this far apart are the same.
does_not_show: >-
  That the model works like the tree, or that rare answers can be foreseen: where one answer is
  common, a tree that always gives it agrees most of the time.
