"""A proxy in front of an MCP server. It relays lines as they are, so it needs no SDK and ties no version."""
