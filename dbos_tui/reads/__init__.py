"""What both front ends call: reads that join the queries, the decoders and the analysis."""
