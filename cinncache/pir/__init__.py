"""PIR text to ops, types, attributes and symbolic dims; the fingerprint."""
