"""The catalogue, the stored images and the vector index. Knows nothing of models or HTTP."""
