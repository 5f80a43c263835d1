"""Transcribe a recording whose language changes, telling the recognizer each stretch's language.

    python examples/transcribe_by_language.py RECORDING [--languages en,es] [--recognizer NAME]

The recognizer here is Whisper in `transformers`, from the `ctc` extra. Any other fits `route`.
"""

import argparse
from pathlib import Path

import ulimi
from ulimi.audio.decode import open_audio
from ulimi.audio.excerpt import Excerpt


def route(path, recognize, languages=None):
    """Each stretch with `recognize(samples, language)`. The samples are mono, at 16 kHz."""
    timeline = ulimi.segment(path, languages=languages)
    with open_audio(Excerpt(Path(path))) as audio:
        for stretch in timeline.stretches:
            samples = audio.read(stretch.start, stretch.end).mean(axis=0)
            yield stretch, recognize(samples, stretch.language)


def whisper(name):
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained(name)
    model = WhisperForConditionalGeneration.from_pretrained(name)

    def recognize(samples, language):
        token = f"<|{'jw' if language == 'jv' else language}|>"
        if token not in model.generation_config.lang_to_id:
            return "(Whisper does not have this language)"
        long = len(samples) > 30 * 16_000
        inputs = processor(
            samples,
            sampling_rate=16_000,
            truncation=False,
            padding="longest" if long else "max_length",
            return_attention_mask=True,
            return_tensors="pt",
        )
        tokens = model.generate(**inputs, language=token, task="transcribe", return_timestamps=long)
        return processor.decode(tokens[0], skip_special_tokens=True).strip()

    return recognize


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recording")
    parser.add_argument("--languages")
    parser.add_argument("--recognizer", default="openai/whisper-base")
    args = parser.parse_args(arguments)
    for stretch, text in route(args.recording, whisper(args.recognizer), args.languages):
        print(f"{stretch.start:7.1f} {stretch.end:7.1f}  {stretch.language:4}{text}", flush=True)


if __name__ == "__main__":
    main()
