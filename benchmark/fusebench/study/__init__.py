"""The study: its schema, its file, the starter and the bundled studies."""
