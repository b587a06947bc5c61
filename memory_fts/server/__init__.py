"""The MCP server. The only importer of `mcp`."""
