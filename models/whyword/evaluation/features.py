word_features = None
