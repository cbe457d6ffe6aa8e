"""Text utilities: decoding, stemming, keyword search, log shortening and table parsing."""
