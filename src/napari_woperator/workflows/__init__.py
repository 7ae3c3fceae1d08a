"""Jobs over many images: batch runs, the comparison study and reports."""
