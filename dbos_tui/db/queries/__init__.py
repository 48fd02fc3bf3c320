"""Every read, a file per resource."""
