"""What lives on the user's machine: profiles, remembered state and folders."""
