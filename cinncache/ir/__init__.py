"""What CINN prints, as values: PIR, names, expressions and generated code. It reads no file."""
