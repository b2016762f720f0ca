"""The paper's network, which denoises latents at one noise level, and the prior that rounding adds to it."""
