auditor_address: 3 Example Street
independence: We have no stake in either firm.
client_name: Example Stores
client_address: 4 Example Avenue
accepts: [unseen-in-training]
bias_audit:
  distribution_date: 2025-03-01
  data_source: Synthetic applications.
  data: historical
  one_row_each: true
