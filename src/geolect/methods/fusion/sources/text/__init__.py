"""Words, phrases and character n-grams as evidence: of the text, or of any other column."""
