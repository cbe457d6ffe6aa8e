"""Lets a person confirm or reject the causes and fixes that were found in postmortems."""
