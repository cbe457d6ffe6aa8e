"""The built-in agent that trains models, for trials."""
