"""Options as objects. The flag, the Python keyword, its help and its key in the manifest all come from one."""
