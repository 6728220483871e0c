"""The six networks of the paper behind pcodec, written from their descriptions."""
