"""The parts of a report that know nothing of what was tested."""
