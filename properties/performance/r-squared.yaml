id: performance/r-squared
version: 1
property: performance
title: Predicted numbers beat any constant
question: >-
  How much better are the predictions than one number for everyone? A perfect model scores 1. Always
  predicting the mean scores 0, and the median or any other constant scores no more.
method: >-
  This is R², the coefficient of determination: 1 minus the model's squared errors over those of the
  best constant, which is the mean of the true values in the test data. Every error counts in full.
score: error_size
statistic: r_squared
better: higher
counts: R² of the predictions
severity:
  regression: Off by
tasks: [regression]
needs: [label]
parameters:
  deviations:
    type: number
    default: 4
    at_least: 1
    description: >-
      The bounds allow for unseen errors of this many standard deviations of the true values, or as
      large as the largest error of the model or of the constant.
does_not_show: >-
  That the errors are small enough for the model's use, or that it beats a simple rule such as "the
  same as yesterday". Errors that are far larger than any in the test data, and too rare to occur
  there, go unseen.
