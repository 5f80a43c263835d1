"""A request that is not answered, with its HTTP status."""

from ulimi.errors import InputError, UlimiError, UsageError


class Refusal(UlimiError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)  # so that it survives the trip from a worker process
        self.status = status

    def __str__(self) -> str:
        return str(self.args[1])


def status_of(error: UlimiError) -> int:
    if isinstance(error, Refusal):
        return error.status
    if isinstance(error, UsageError):
        return 400
    return 422 if isinstance(error, InputError) else 500
