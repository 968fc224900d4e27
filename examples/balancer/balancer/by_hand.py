"""A hand-written controller, which keeps the robot up for long enough to measure it."""


class Controller:
    def act(self, readings: dict[str, float]) -> dict[str, float]:
        wheels = (readings["left_speed"] + readings["right_speed"]) / 2
        speed = 0.04 * (wheels + readings["pitch_rate"])  # m/s
        duty = speed / 1.2  # what the motors need just to keep turning
        duty += 2.0 * readings["pitch"] + 0.12 * readings["pitch_rate"]
        duty += 0.6 * (speed - readings["asked.forward"])  # to slow down, get ahead of the mass
        turn = 0.06 * readings["asked.turn"]
        return {"left": duty - turn, "right": duty + turn}
