id: privacy/stored-rows
version: 1
property: privacy
title: The model's file holds no training rows
question: How many training rows does the model's file or folder hold as a table?
method: >-
  Some kinds of model keep training rows by design, such as nearest neighbors and support vector
  machines. Those rows count in whatever form they are kept. Every other table in the loaded model,
  its source code and its folder is compared with train_data, as it is and as the usual scalers would
  leave it. A table counts if it matches training rows far more often than test rows do. A file that
  cannot be read prevents a pass.
score: stored_training_rows
statistic: check
better: lower
counts: training rows that the model holds
inputs: [table, text]
needs: [model, train_data]
does_not_show: >-
  That nothing about a person can be worked out from the model's weights, or from what its own code
  has encoded. privacy/exposed-members asks what its answers give away.
