"""Which kernel did this compile to?"""
