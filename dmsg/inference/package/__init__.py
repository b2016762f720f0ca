"""A model package on disk: its manifest, its checks and where it is fetched from."""
