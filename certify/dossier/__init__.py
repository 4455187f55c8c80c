"""A report in words and pictures, for a reader who is no statistician."""
