"""What a running server offers, seen only from outside, as lines of public_surface.txt."""
