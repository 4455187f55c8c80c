"""The engine that turns rows into evidence, and the derivation of findings from that evidence."""
