name: Example model
vendor: Example Lending
intended_use: A fixture on synthetic data
data: data.csv
prediction: selected
favorable: 1
protected: [sex, race]
