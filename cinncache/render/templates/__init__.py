"""The report's templates, style and script."""
