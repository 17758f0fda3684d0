"""What the migration to format 0002 needs. It imports nothing from the rest of cinncache."""
