"""What all networks are trained with."""
