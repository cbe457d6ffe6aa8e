"""Runs and looks after an installation: health, metrics, backups and retention."""
