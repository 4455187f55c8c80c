format: 1
source: >-
  The thirteen properties, and the two kinds of transparency, follow section 2 of the paper on
  evaluating non-functional properties of ML models with a multi-armed bandit. The kinds of
  fairness follow its section 3.
properties:
  - id: transparency
    title: Transparency
    meaning: A person can follow how the model got from an input to its answer.
    children:
      - id: explainability
        title: Explainability
        meaning: Reasons can be given for what the model learned and for each of its decisions.
      - id: interpretability
        title: Interpretability
        meaning: One can foresee what a change to the input will do to the answer.
  - id: fairness
    title: Fairness
    meaning: No person or group is disadvantaged because of a protected attribute.
    children:
      - id: unawareness
        title: Fairness through unawareness
        meaning: The model is not given protected attributes.
      - id: group
        title: Group fairness
        meaning: Groups get an outcome about equally often.
      - id: individual
        title: Individual fairness
        meaning: People who are alike get answers that are alike.
      - id: opportunity
        title: Equality of opportunity
        meaning: Those who merit the favorable outcome get it equally often in every group.
  - id: legality
    title: Legality
    meaning: The model keeps to the laws and regulations that govern its use.
  - id: maintainability
    title: Maintainability
    meaning: The model can be retrained, wholly or partly, when needs or conditions change.
  - id: modularity
    title: Modularity
    meaning: A large or complex system can be handled as separate parts.
  - id: performance
    title: Performance
    meaning: The model does its task well, by the measures that suit the task.
  - id: privacy
    title: Privacy
    meaning: Neither the model nor its answers give away the data that it was trained on.
  - id: reliability
    title: Reliability
    meaning: Under normal conditions the model keeps working, and single answers can be relied on.
  - id: safety
    title: Safety
    meaning: The model does not put life, health, property or the environment at risk.
  - id: scalability
    title: Scalability
    meaning: The model stays fast enough as the volume of data grows.
  - id: security
    title: Security
    meaning: The model, its data and its parameters withstand attack.
  - id: testability
    title: Testability
    meaning: The model's behavior can be checked against what is expected of it.
  - id: usability
    title: Usability
    meaning: Learning to use the model, preparing its input and reading its output take little effort.
