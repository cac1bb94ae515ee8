"""Vector indexes: copies of the catalogue that find candidates quickly."""
