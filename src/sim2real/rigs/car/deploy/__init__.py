"""The real car: its link, its firmware in the emulator, and a student on its board."""
