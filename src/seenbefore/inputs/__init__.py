"""What users name (files, folders, tables of boxes or groups), as one stream of items."""
