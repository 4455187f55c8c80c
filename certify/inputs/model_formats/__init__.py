"""One adapter for each format of model. `model_files.load_model` chooses among them."""
