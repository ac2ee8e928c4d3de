"""Serve every caller over Streamable HTTP."""
