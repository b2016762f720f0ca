"""Routes, and what a request passes through on its way to one."""
