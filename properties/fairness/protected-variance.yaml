id: fairness/protected-variance
version: 1
property: fairness.individual
title: Same answer when only protected attributes change
question: >-
  If a case is put to the model again with every combination of protected values, and all else
  unchanged, how often does the answer change?
method: >-
  A table's row is tried with every combination of the values that occur in the data, up to 1,000. A
  band of a number is represented by its median, so differences inside a band go unseen. In a text,
  the declared terms are swapped, and texts without any are not asked about.
score: protected_variance
statistic: share
better: lower
counts: get another answer when only protected attributes change
severity:
  classification: Combinations with another answer
  regression: Variance
inputs: [table, text]
needs: [model, protected]
parameters:
  by:
    type: attributes
    description: The attributes to change. All of the target's if left out.
  terms:
    type: terms
    description: >-
      For texts: for each attribute, lists of words that stand for its groups. They add to the
      target's.
  threshold:
    type: number
    above: 0
    description: >-
      For regression, and then required. A row counts when the population variance of its
      predictions is this or more. For classes, any change of decision counts.
does_not_show: >-
  That the model ignores proxies: other inputs, such as an address or an occupation, can carry the
  same information as a protected attribute.
