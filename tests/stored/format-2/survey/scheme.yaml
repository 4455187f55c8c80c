id: example-survey
version: 1
title: Lending decisions by site
requirements:
  - {id: errors, spec: reliability/prediction-errors, at_most: 0.1}
  - {id: each-site, spec: performance/accuracy, at_least: 0.5, with: {within: [site]}}
  - {id: ratio, spec: fairness/impact-ratio, at_least: 0.8}
  - id: appeals
    spec: legality/checklist
    with: {document: procedures, question: "Can an applicant have a person review the decision?"}
