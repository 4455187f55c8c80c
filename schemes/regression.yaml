id: regression
version: 1
title: General scheme for models that predict numbers
description: >-
  A starting point for regression in any unit. It asks that the model beats every constant by a clear
  margin, and that it is not too high or too low on average, for any protected group that the target
  names. The limits are meant to catch a plain defect.
not_law:
  - >-
    The floor of 0.25 is about what Cohen calls a large effect for R², which is 0.26 (Statistical
    Power Analysis for the Behavioral Sciences, 1988). No constant scores above 0.
  - >-
    For normally distributed values, a bias of 25% of the spread is 0.2 standard deviations, which
    Cohen calls a small effect.
  - These two limits, the confidence level and the validity are certify's defaults.
not_covered:
  Any law or standard: No legal duty is checked.
  The size of errors: >-
    How far off a prediction may be depends on its use. A scheme that extends this one can limit it.
  Other properties: Only performance is measured.
  Protected attributes: >-
    The target chooses them, and may name none. One that it does not name is not examined.
confidence: 0.95
valid_for_days: 365
requirements:
  - id: performance-floor
    spec: performance/r-squared
    at_least: 0.25
    limit_from: default
    clause: certify's taxonomy, performance
  - id: bias
    spec: performance/relative-bias
    at_most: 0.25
    limit_from: default
    clause: certify's taxonomy, performance
