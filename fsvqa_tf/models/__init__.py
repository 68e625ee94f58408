"""BGN and DPPnet as functional models, with their losses and training step."""
