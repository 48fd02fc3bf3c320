"""`workflow report`: one workflow as Markdown."""
