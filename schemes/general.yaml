id: general
version: 2
title: General scheme for decisions about people
description: >-
  A starting point for classifiers that grant or deny people something. It covers performance, wrong
  predictions and fairness.
not_law:
  - >-
    The ratio of 0.8 is a rule of thumb from United States guidelines on employee selection (29 CFR
    1607.4(D)). Parts of them are being rescinded, so do not take it for current law.
  - The other limits, the confidence level and the validity are certify's defaults.
not_covered:
  Any law or standard: No legal duty is checked.
  Other properties: >-
    Only performance, reliability and fairness are measured. The baseline scheme has all thirteen.
  Protected attributes: The target chooses them. One that it does not name is not examined.
confidence: 0.95
valid_for_days: 365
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
  - id: four-fifths
    spec: fairness/impact-ratio
    at_least: 0.8
    limit_from: guideline
    clause: The four-fifths rule of thumb for adverse impact, from 29 CFR 1607.4(D)
  - id: equal-opportunity
    spec: fairness/equal-opportunity
    at_most: 0.1
    limit_from: default
    clause: certify's taxonomy, equality of opportunity
  - id: protected-variance
    spec: fairness/protected-variance
    at_most: 0.05
    limit_from: default
    clause: certify's taxonomy, individual fairness
