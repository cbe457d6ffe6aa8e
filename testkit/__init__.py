"""Real servers, a scripted model and made-up data, for the tests and the benchmarks."""
