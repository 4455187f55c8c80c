id: transparency/reasoning-errors
version: 2
property: transparency.explainability
title: Answers given for the wrong reasons
question: >-
  How often does an answer rest on what should not matter, whether or not it is right?
method: >-
  This is SAFAAI Level 2. A table's row counts if an irrelevant name is among its largest non-zero
  SHAP values, or if a forbidden name has one or moves the answer when it takes other values. An
  input that recodes a name is that name, and copies of another input take one place. A text counts
  if its top words by SHAP overlap too little with those that a person highlighted, and an image if
  its top pixels by Grad-CAM do with the boxes or the mask. Marks on over half of a text or an image
  count as none.
score: wrong_reasons
statistic: share
better: lower
counts: are decided for the wrong reasons
severity:
  classification: Share of wrong reasons
  regression: Share of wrong reasons, from 0 to 1
needs: [model]
parameters:
  irrelevant:
    type: columns
    description: >-
      Columns or protected attributes that must not be among a row's top_k reasons. They add to the
      target's.
  forbidden:
    type: columns
    description: >-
      Columns or protected attributes that must have no influence at all. They add to the target's.
  top_k:
    type: whole
    at_least: 1
    description: >-
      How many of a row's largest reasons are its main ones; 3 if left out. If given, it is also the
      least that applies to the target's irrelevant columns.
  min_overlap:
    type: number
    above: 0
    at_most: 1
    description: >-
      For texts and images: a lower intersection over union counts; 0.1 if left out. The target can
      raise it.
  sample:
    type: whole
    at_least: 1
    description: At most this many random rows are scored. All if left out.
does_not_show: >-
  That the other reasons are good ones, that the model ignores proxies, or that people's marks are
  right. Explanations are approximate, and the bounds do not cover that. For a table they are
  measured against other test rows, so they say nothing of values that the data lacks. A Grad-CAM
  map is coarse, and shows little of an answer that rests on something being absent.
