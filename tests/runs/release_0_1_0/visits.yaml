data: visits.csv
decision_threshold: 0.5
favorable: 1
intended_use: A fixture on synthetic data
label: y
name: Model
prediction: p
protected:
- g
unit: person
vendor: Vendor
