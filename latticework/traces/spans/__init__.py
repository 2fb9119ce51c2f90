"""OpenTelemetry spans of tool calls, as one history."""
