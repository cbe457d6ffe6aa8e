"""Postgres and Hindsight, run for the user inside ONCALL_HOME.

Every command that needs them holds a lease (`lease.open_services`). The first one starts a
supervisor process, which keeps both alive and stops them when the last lease has gone.
"""
