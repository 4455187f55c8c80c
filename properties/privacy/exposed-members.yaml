id: privacy/exposed-members
version: 1
property: privacy
title: No training row can be singled out
question: >-
  What share of the people in the training data does an attacker single out, while accusing almost
  nobody who was not in it?
method: >-
  The attacker knows a row's inputs and true outcome, and sees the model's answer and its
  probabilities. For tables, a model of the attacker's own tells how hard the row is. Boosted trees
  learn the attack on up to half of each table. Its threshold is set on the other test rows, in the
  training data's balance of outcomes, and it is tried on as many other training rows. This is the
  true-positive rate at a low false-positive rate (Carlini et al., 2022). A model that leaks nothing
  scores about the share that may be accused.
score: exposed_member
statistic: mean
better: lower
counts: share of training rows that the attack singles out
shown_as: percent
needs: [model, label, train_data]
parameters:
  accused:
    type: number
    default: 0.001
    above: 0
    at_most: 0.1
    description: The share of people outside the training data whom the attack may accuse.
  sample:
    type: whole
    default: 20000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That the model is private: an attacker who trains many copies of it may single out more. Other
  differences between the two tables count as exposure.
