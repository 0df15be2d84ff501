"""Fine-tuning, export, machine translation and the building of corpora. These need torch and transformers."""
