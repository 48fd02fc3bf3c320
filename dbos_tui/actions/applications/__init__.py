"""The actions on applications: setting the latest version, renaming, and adopting unclaimed rows."""
