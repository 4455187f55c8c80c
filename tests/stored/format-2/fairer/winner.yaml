name: Example model
vendor: Example Lending
intended_use: A fixture on synthetic data
model: ../model.onnx
data: set-aside.csv
label: y
favorable:
- 'yes'
protected:
- column: sex
features:
- x
read:
  separator: ','
  decimal: .
  encoding: utf-8
  title_lines: 0
  units_row: false
  footer_rows: 0
  blank_rows: keep
