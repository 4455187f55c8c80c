id: four-fifths
version: 1
title: Four-fifths screening for hiring or lending
description: >-
  Screens decisions for adverse impact by sex, by race and by any further protected attribute that
  the target names. Recorded outputs will do, with true outcomes for the performance floor.
not_law:
  - >-
    The ratio of 0.8 is a rule of thumb from United States guidelines on employee selection (29 CFR
    1607.4(D)). Parts of them are being rescinded, so do not take it for current law.
  - >-
    Applying that ratio to lending, the performance floor, the confidence level and the validity are
    certify's defaults.
not_covered:
  The rest of 29 CFR 1607: >-
    Validation of a selection procedure, its relation to the job, alternatives to it and record
    keeping.
  Smaller differences: >-
    A ratio above four fifths can still be adverse impact, and one below it can be lawful.
  Lending law: No duty of a lender is checked.
  Intersections: Each attribute is judged on its own.
confidence: 0.95
valid_for_days: 365
conditions:
  attributes: [sex, race]
requirements:
  - id: performance-floor
    spec: performance/worst-class-recall
    at_least: 0.6
    limit_from: default
    clause: certify's own floor, since decisions made at random would meet the ratio
  - id: four-fifths
    spec: fairness/impact-ratio
    at_least: 0.8
    limit_from: guideline
    clause: The four-fifths rule of thumb for adverse impact, from 29 CFR 1607.4(D)
