"""Measurements for the docs. Speeds are ratios within one run; nothing here is a test."""
