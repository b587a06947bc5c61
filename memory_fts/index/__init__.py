"""The in-memory index, which speeds up recall in a large store by shortlisting what SQL ranks."""
