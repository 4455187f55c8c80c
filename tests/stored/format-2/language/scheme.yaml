id: example-sums
version: 1
title: Sums
requirements:
  - {id: accuracy, spec: performance/accuracy, at_least: 0.7}
