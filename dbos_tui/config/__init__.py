"""Settings and files on the user's machine: profiles, saved state and folders."""
