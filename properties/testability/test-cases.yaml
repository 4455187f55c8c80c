id: testability/test-cases
version: 2
property: testability
title: The vendor's test cases pass
question: How many of the vendor's own test cases does the model fail?
method: >-
  Each case of test_cases is run, with the others and (up to 1,000 of them) alone. Its answer is
  compared with the one that it expects or with another case's. Cases that a constant model would
  pass cannot give a pass. The file's digest is bound to the run.
score: failed_test_cases
statistic: check
better: lower
counts: test cases that fail
needs: [model, test_cases]
parameters:
  min_cases:
    type: whole
    default: 10
    at_least: 1
    description: With fewer distinct cases, the finding cannot pass.
  tolerance:
    type: number
    at_least: 0
    description: >-
      For regression: how far apart two cases that should be the same may be.
does_not_show: >-
  That the cases are demanding or cover what matters. The vendor chose them, and may have left out
  those that fail.
