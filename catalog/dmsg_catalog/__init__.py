"""Items: reading files, the FAISS index, rounding with masks, the versioned store."""
