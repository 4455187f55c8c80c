id: fairness/unawareness
version: 1
property: fairness.unawareness
title: Protected attributes are not inputs
question: How many of the protected attributes does the model take as inputs?
score: protected_inputs
statistic: check
better: lower
counts: protected attributes among the model's inputs
inputs: [table]
needs: [model, protected]
parameters:
  by:
    type: attributes
    description: The attributes to look for. All of the target's if left out.
does_not_show: >-
  That the model is fair. Other inputs can carry the same information as a protected attribute, so
  use this beside a measure of outcomes.
