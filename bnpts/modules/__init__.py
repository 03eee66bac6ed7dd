"""The parts of a model. Each is a `torch.nn.Module` that states its own mathematics once."""
