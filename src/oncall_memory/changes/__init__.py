"""Deploys and other changes that came shortly before an incident."""
