"""The reads that every front end calls. They combine queries, decoders and diagnosis."""
