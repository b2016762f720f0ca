"""Catalog versions in a folder or on S3."""
