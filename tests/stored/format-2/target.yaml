name: Example model
vendor: Example Lending
intended_use: A fixture on synthetic data
model: model.onnx
data: test.csv
features: [x]
label: y
favorable: "yes"
protected: [sex]
