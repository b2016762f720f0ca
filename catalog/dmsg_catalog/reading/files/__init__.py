"""From a file of any format to a sheet: named columns of text."""
