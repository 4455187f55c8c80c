id: transparency/reasoning-errors
version: 1
property: transparency.explainability
title: Answers given for the wrong reasons
question: >-
  How often is an irrelevant input among the main reasons for an answer, or a forbidden input a
  reason at all, whether or not the answer is right?
method: >-
  This is SAFAAI Level 2. A row counts if an irrelevant name is among its largest non-zero SHAP
  values, or a forbidden name has any.
score: wrong_reasons
statistic: share
better: lower
counts: are decided for the wrong reasons
severity:
  classification: Weight of the named inputs
  regression: Weight of the named inputs, from 0 to 1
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
  sample:
    type: whole
    at_least: 1
    description: At most this many random rows are scored. All if left out.
does_not_show: >-
  That the other reasons are good ones, or that the model ignores proxies of the named inputs.
  Reasons are SHAP values against about 64 test rows, drawn for each row with the seed. Other test
  data can rank them differently, and the bounds do not cover that. An influence that only rare
  values bring out shows on few rows, and one that needs values absent from the data on none. For
  models other than trees and linear ones the values are sampled, which can swap close reasons and
  miss a rare influence.
