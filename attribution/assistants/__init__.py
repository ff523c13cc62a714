"""MCP for coding assistants: the API's reading and findings, as tools."""
