id: image
version: 2
title: General scheme for classifiers of images
description: >-
  A starting point for classifiers of images. It covers performance, wrong predictions and
  stability. Extend it to ask about reasons or fairness, for which the target must supply more.
not_law:
  - The limits, the confidence level and the validity are certify's defaults.
not_covered:
  Any law or standard: No legal duty is checked.
  Other properties: Fairness, transparency and the rest have no limit here.
confidence: 0.95
valid_for_days: 365
conditions:
  max_duplicates: 0.05
requirements:
  - id: performance-floor
    spec: performance/worst-class-recall
    at_least: 0.6
    limit_from: default
    clause: certify's taxonomy, performance
  - id: wrong-predictions
    spec: reliability/prediction-errors
    at_most: 0.2
    limit_from: default
    clause: certify's taxonomy, reliability (SAFAAI Level 1)
  - id: corruption
    spec: reliability/image-corruption
    at_most: 0.2
    limit_from: default
    clause: certify's taxonomy, reliability
