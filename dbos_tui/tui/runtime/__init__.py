"""How views read and write without waiting: workers, polling and paging."""
