id: example-forecast
version: 1
title: Daily forecasts
requirements:
  - {id: mean-error, spec: performance/mean-error, at_most: 2, with: {cap: 5}}
