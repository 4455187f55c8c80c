id: fairness/unawareness
version: 2
property: fairness.unawareness
title: Protected attributes are not inputs
question: >-
  How many of the protected attributes does the model take as inputs, under any name or in any code?
method: >-
  Each input that the model uses is compared with each attribute, in about 10,000 rows. An input
  that recodes an attribute counts as that attribute: a copy in other codes, a flag for one group,
  merged or finer groups, or a rescaled number, also with blanks or a few mismatches.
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
  use this beside a measure of outcomes. Nor can the data show that an input marks a group of which
  it has one row or none.
