id: example-short
version: 1
title: Errors and fairness
requirements:
  - {id: wrong-predictions, spec: reliability/prediction-errors, at_most: 0.2}
  - {id: four-fifths, spec: fairness/impact-ratio, at_least: 0.8}
