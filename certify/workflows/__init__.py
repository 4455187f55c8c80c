"""One module for each job. The command line and the Python interface both call these."""
