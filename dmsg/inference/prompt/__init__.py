"""What a prompt asks for: its names, its limits, and the kind of thing that it means."""
