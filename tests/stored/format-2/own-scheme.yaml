format: 1
id: example-lending
version: 1
title: Lending decisions
extends: general
specs: [own-spec.yaml]
conditions:
  required_groups: {sex: [Female, Male]}
requirements:
  - id: right-decisions
    spec: performance/right-decisions
    at_least: 0.8
    clause: Lending policy, section 4
