"""What the car is trained to do, and how."""
