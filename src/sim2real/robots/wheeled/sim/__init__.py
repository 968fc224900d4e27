"""How a wheeled robot moves: its motors, its steering servo and its tyres."""
