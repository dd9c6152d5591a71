"""Audio as such, whatever made it: samples, stages that change a stream of them, loudness, formats and files."""
