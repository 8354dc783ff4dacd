"""Names and descriptions of the preprocessing steps, in the order that `cleaning` applies them."""

STEPS = {
    "normalize": "Apply NFKC, decode HTML entities, remove invisible marks, and map ş and ţ to ș and ț.",
    "reply-prefix": 'Remove a leading "@name:" or "RT @name:".',
    "links": "Remove links, and the placeholders URL and @url.",
    "mentions": "Remove @mentions.",
    "mask": "Replace each mention with MENTIONED and each link with URL.",
    "hashtags": "Remove #hashtags.",
    "lowercase": "Convert to lower case.",
    "elongation": "Reduce three or more repetitions of a letter to two.",
    "numbers": "Remove digits, in any script.",
    "emoji": "Remove emoji. Otherwise each one is a token, and repeats are kept.",
    "punctuation": "Remove punctuation and symbols, but not emoji.",
    "latin": "Remove words in Latin letters, for a task in another script.",
    "cut-words": "Split words at every vowel sign, to reproduce scikit-learn's default tokenizer.",
    "stopwords": "Remove the stop words of the task's language or, without a list, its most frequent words.",
    "diacritics": "Restore the diacritics of Latin words, by a look-up learned from the training text.",
    "lemmas": "Replace words by their lemmas, in the languages that simplemma supports.",
    "repeats": "Remove a word that repeats the one before it.",
}
