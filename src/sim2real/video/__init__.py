"""Reading, rendering and writing moving pictures, for any rig."""
