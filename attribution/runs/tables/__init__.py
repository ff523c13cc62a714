"""A run as rows of `runs`, `turns` and `violations`."""
