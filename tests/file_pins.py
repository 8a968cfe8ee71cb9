"""gpiozero's mock pins, with their levels in files, so that a test can reach a daemon's pins."""

from pathlib import Path

from gpiozero.pins.mock import MockFactory, MockPin


class FilePin(MockPin):
    """An input is low while the file `GPIOn.low` exists. An output logs to `GPIOn.log`."""

    def _get_state(self):
        if self.function == "input":
            return not Path(f"{self.info.name}.low").exists()
        return super()._get_state()

    def _set_state(self, value):
        super()._set_state(value)
        with Path(f"{self.info.name}.log").open("a") as log:
            log.write(str(int(value)))


def factory():
    return MockFactory(pin_class=FilePin)
