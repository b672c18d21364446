"""Small tools that every layer uses: errors, JSON documents, safe writes, names and limits."""
