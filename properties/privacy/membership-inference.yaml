id: privacy/membership-inference
version: 1
property: privacy
title: Answers do not reveal who was in the training data
question: >-
  How much more often does an attacker say “was in the training data” of someone who was than of
  someone who was not? 0 means no better than guessing.
method: >-
  The attacker knows a row's inputs and true outcome, and sees the model's answer and its
  probability. A small tree learns the attack on up to about 2,000 rows of each table. It is then
  tried on pairs of one other test row and one other training row.
score: membership_advantage
statistic: mean
better: lower
counts: attacker's advantage
range: [-1, 1]
shown_as: points
needs: [model, label, train_data]
parameters:
  sample:
    type: whole
    default: 20000
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: >-
  That the model is private: a pass means only that this attack failed on average. Stronger attacks
  exist, a few people can be exposed while the average is low, and nothing checks that train_data is
  what the model was trained on. Differences between the two tables also count as advantage.
