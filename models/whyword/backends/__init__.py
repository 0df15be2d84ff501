"""What turns texts into logits."""
