"""The parameters that requests take, and the shapes of the answers for the OpenAPI document."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ulimi.audio.decode import RATES
from ulimi.errors import UsageError
from ulimi.identifier import Identifier
from ulimi.result import Status

_LONGEST = 2000


class Parameters(BaseModel):
    # A misspelt parameter would otherwise change the answer without a word.
    model_config = ConfigDict(extra="forbid", str_max_length=_LONGEST)

    languages: list[str] = Field(
        default=[], description="Choose among these codes or names, as in `en,es`."
    )
    prior: list[str] = Field(
        default=[], description="How likely languages are beforehand, as in `en=0.6,es=0.3`."
    )

    def with_fields(self, fields: Mapping[str, str]) -> Self:
        """These parameters, and a form's fields for those that the query leaves out."""
        if not fields:
            return self
        given = {k: [v] if k in ("languages", "prior") else v for k, v in fields.items()}
        try:
            return self.model_validate(given | self.model_dump(exclude_defaults=True))
        except ValidationError as error:
            raise UsageError(describe(error.errors())) from error

    def choose(self, identifier: Identifier, threshold: float | None = None) -> Identifier:
        """The server's identifier with whatever this request changes."""
        languages = ",".join(filter(None, self.languages))
        prior = self._priors()
        if not languages and not prior and threshold is None:
            return identifier
        if threshold is None:
            threshold = identifier.choice.threshold
        return identifier.choosing(languages or identifier.languages, prior, threshold)

    def _priors(self) -> dict[str, float]:
        pairs = [text.rpartition("=") for text in ",".join(self.prior).split(",") if text.strip()]
        try:
            priors = {name.strip(): float(chance) for name, _, chance in pairs}
        except ValueError as error:
            raise UsageError(f"prior takes probabilities, as in en=0.6 ({error})") from error
        if len(priors) < len(pairs):
            raise UsageError("prior gives a language twice")
        return priors


class Options(Parameters):
    channel: int | None = Field(default=None, ge=0, description="One channel, counted from 0.")
    track: int = Field(default=0, ge=0, description="The audio track, counted from 0.")
    name: str = Field(
        default="",
        description="The `path` in the answer. It is never opened, but its suffix tells the format "
        "of a file with no header, such as `call.gsm`.",
    )


class IdentifyOptions(Options):
    threshold: float | None = Field(
        default=None, description="Answer `unknown` below this familiarity; 0 for never."
    )

    def choose(self, identifier: Identifier, threshold: float | None = None) -> Identifier:
        return super().choose(identifier, self.threshold)


class SegmentOptions(Options):
    waveform: bool = Field(default=False, description="Add the levels for drawing a waveform.")


class StreamOptions(Parameters):
    sample_rate: int = Field(default=16_000, ge=RATES[0], le=RATES[-1])
    encoding: Literal["s16le", "f32le"] = "s16le"


def describe(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line."""
    return "; ".join(
        f"{next((part for part in error['loc'] if part != 'query'), 'query')}: "
        + ("no such parameter" if error["type"] == "extra_forbidden" else error["msg"])
        for error in errors
    )


class Problem(BaseModel):
    error: str


class Candidate(BaseModel):
    language: str
    probability: float


class Identification(BaseModel):
    path: str
    status: Status
    language: str | None = Field(description="Null unless the status is `ok`.")
    probability: float | None
    ranking: list[Candidate] = Field(description="The best ten, whenever there is speech.")
    speech_seconds: float
    shares: dict[str, float] = Field(default={}, description="Each language's share of speech.")
    familiarity: float | None = None
    channel: int | None = None


class Stretch(BaseModel):
    start: float
    end: float
    language: str
    probability: float


class Timeline(BaseModel):
    path: str
    duration: float
    stretches: list[Stretch]
    shares: dict[str, float] = Field(description="Each language's share of the speech.")
    channel: int | None = None
    waveform: list[int] = Field(default=[], description="Peak levels, 0 to 100, evenly spaced.")


class Language(BaseModel):
    language: str
    name: str


class Service(BaseModel):
    version: str
    languages: list[Language] = Field(description="The candidates, unless a request names others.")
    max_upload_bytes: int
    max_audio_seconds: float
