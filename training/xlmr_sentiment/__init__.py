"""The second stage of training the embedded xlmr-sentiment, which teaches it negation. Its model card has the steps."""
