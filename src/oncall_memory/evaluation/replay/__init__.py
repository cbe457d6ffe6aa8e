"""Replay: does memory help on a team's own history?"""
