"""The training loop, and the training function of each neural system."""
