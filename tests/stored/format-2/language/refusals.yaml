id: example-refusals
version: 1
title: Refusals
requirements:
  - {id: refusals, spec: usability/over-refusal, at_most: 0.3}
