"""Score functions, in modules by property. `registry.load_shipped` registers them."""
