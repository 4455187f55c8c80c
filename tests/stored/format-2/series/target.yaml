name: Example model
vendor: Example Lending
intended_use: A fixture on synthetic data
task: regression
data: data.csv
prediction: p
label: y
time: day
