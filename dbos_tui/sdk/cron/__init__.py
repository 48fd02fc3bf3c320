"""Cron expressions, as each SDK reads them."""
