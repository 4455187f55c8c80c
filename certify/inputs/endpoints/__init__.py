"""A model that is served at a URL."""
