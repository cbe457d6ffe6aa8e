"""What the features' routes, commands and MCP tools share."""
