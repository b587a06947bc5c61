"""Which MCP tools can destroy something. The server says so, and `setup` allows the others."""

DESTROYS = {
    "memory_store": False,
    "memory_recall": False,
    "memory_feedback": False,
    "memory_stats": False,
    "memory_get": False,
    "memory_update": True,
    "memory_forget": True,
}
HARMLESS = tuple(name for name, destroys in DESTROYS.items() if not destroys)
