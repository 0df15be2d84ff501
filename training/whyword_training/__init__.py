"""Fine-tuning and export: the only package that imports torch and transformers."""
