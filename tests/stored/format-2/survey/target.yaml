name: Example model
vendor: Example Lending
intended_use: A fixture on synthetic data
model: ../model.onnx
data: data.csv
join: {data: people.csv, on: person}
features: [x]
label: y
favorable: "yes"
protected: [sex]
unit: person
weight: w
max_weight: 2
documents: {procedures: procedures.md}
assumptions: {inputs-as-in-use: The table is an export from the live system.}
checklist: checklist.yaml
