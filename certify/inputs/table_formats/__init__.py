"""One reader for each format of table. `readers.open_table` chooses among them."""
