"""Issues certificates, keeps the registry, and publishes the directory."""
