"""The further stages of a network that is made for running free, such as the sampler of motion."""
