id: general
version: 1
title: General scheme for decisions about people
description: >-
  A starting point for classifiers that grant or deny people something. Its limits are certify's
  defaults, not law. It covers performance, wrong predictions and fairness, and no other property.
confidence: 0.95
valid_for_days: 365
requirements:
  - id: performance-floor
    spec: performance/worst-class-recall
    at_least: 0.6
  - id: wrong-predictions
    spec: reliability/prediction-errors
    at_most: 0.2
  - id: four-fifths
    spec: fairness/impact-ratio
    at_least: 0.8
    clause: The four-fifths rule of thumb for adverse impact
  - id: equal-opportunity
    spec: fairness/equal-opportunity
    at_most: 0.1
  - id: protected-variance
    spec: fairness/protected-variance
    at_most: 0.05
