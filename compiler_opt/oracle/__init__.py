"""What flips are worth in bytes: asking, the three means of measuring, and whose bytes they are."""
