id: nyc-ll144
version: 1
title: NYC Local Law 144 bias audit of selection rates
description: >-
  The selection rates and impact ratios that 6 RCNY 5-301(b) asks for, for a tool that selects or
  classifies applicants, and the summary that 5-303 asks to be published. The target must name the
  attributes sex and race, the second for race/ethnicity.
not_law:
  - The law sets no limit and no pass mark.
  - >-
    The rule allows, but does not require, leaving a category under 2% of the data out of the impact
    ratios. Doing so, and counting individuals of unknown category as part of that data, are
    certify's defaults. So is the confidence level.
not_covered:
  Independent auditor: Who runs the audit, and whether they are independent, is not checked.
  6 RCNY 5-300, categories: >-
    The data's own values are taken as the categories. That they are those of the EEO-1 report is
    not checked.
  6 RCNY 5-301(d): The auditor's justification for excluding a category.
  6 RCNY 5-302: Whether the data is historical data, or test data may stand in for it.
  6 RCNY 5-303: Publishing the summary, and keeping it posted.
  Notices: Those that candidates and employees must be given.
confidence: 0.95
valid_for_days: 365
summary: nyc-ll144
conditions:
  attributes: [sex, race]
  exclude_groups_under_share: 0.02
  exclude_unknown_groups: true
requirements:
  - id: sex
    spec: fairness/impact-ratio
    with: {by: [sex]}
    clause: 6 RCNY 5-301(b), sex categories
  - id: race
    spec: fairness/impact-ratio
    with: {by: [race]}
    clause: 6 RCNY 5-301(b), race/ethnicity categories
  - id: intersectional
    spec: fairness/impact-ratio
    with: {by: [sex, race]}
    clause: 6 RCNY 5-301(b), intersectional categories
