id: reliability/projected-errors
version: 2
property: reliability
title: Wrong predictions in real use
question: >-
  If the mix of cases is that of real use rather than of the test data, how often is a prediction
  wrong?
method: >-
  This is a first step to SAFAAI Level 3. Test rows are sorted into kinds, and each kind's error
  rate is weighted by its share of real use. With deployment_mix the kinds are its groups. With
  deployment_data they come from two classifiers, fitted on rows set aside: one tells the two tables
  apart, and one foresees errors. Rows beyond the test data's values, and kinds over 20 times as
  common in real use, are not covered: the upper bound takes them as wrong. Fitted weights pass only
  if the target assumes modelled-shift, and a declared mix lists that assumption by itself.
score: projected_error
statistic: projected_share
better: lower
counts: get a wrong prediction
part: kind of case
needs: [label]
parameters:
  tolerance:
    type: number
    at_least: 0
    description: For regression, and then required. A prediction off by at most this is right.
does_not_show: >-
  That the assumption modelled-shift is true. Only labelled rows from real use can show that.
