"""The exceptions that end a command with a message instead of a traceback."""


class InputError(ValueError):
    """A file, model or setting is invalid. The command line prints the message and exits with status 2."""


class TrainingInterrupted(Exception):
    """Training received SIGINT or SIGTERM and saved a checkpoint."""

    def __init__(self, step: int, signal_number: int) -> None:
        super().__init__(f"Stopped and saved after step {step:,}. Give the same command to resume.")
        self.exit_status = 128 + signal_number
