"""Background reading and writing for the views: workers, polling and paging."""
