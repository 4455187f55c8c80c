"""Plans an assessment, scores rows into evidence, and derives findings from that evidence."""
