"""Turns alerts from monitoring tools into open incidents, and diagnoses them."""
