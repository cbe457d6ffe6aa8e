"""The probability that a past incident is the same failure as a report."""
