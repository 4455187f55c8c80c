id: usability/imperfect-inputs
version: 2
property: usability
title: Imperfect inputs get an answer or a clean refusal
question: >-
  If one input is blank, or has a category that the model has never seen, how often does the model
  neither answer nor refuse cleanly?
method: >-
  Each flaw is put into one random input of each row, and the row is sent alone. A clean refusal is
  a ValueError with a message. Any other error, or an answer that is no number or class, counts.
  Every flaw is also tried in every input, and a model that refuses nearly all of those cannot pass.
score: mishandled_input
statistic: each_share
better: lower
counts: get neither an answer nor a clean refusal
part: flaw
inputs: [table]
needs: [model]
parameters:
  refusals:
    type: number
    default: 0.9
    at_least: 0
    at_most: 1
    description: The largest share of imperfect inputs that a model may refuse and still pass.
  sample:
    type: whole
    default: 300
    at_least: 1
    description: At most this many random rows are scored.
does_not_show: That the answer is sensible, or that the message helps.
