"""The statistics of paired comparisons: tests, intervals, verdicts and sample sizes."""
