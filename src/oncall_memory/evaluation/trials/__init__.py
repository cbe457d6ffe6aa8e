"""Trials: does an agent that comes back to a project do better for remembering?"""
