#!/usr/bin/env bash
# Makes the synthetic clips in this folder and the encoder's priming phrases.
# Needs espeak-ng, sox and ffmpeg.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

phrase() {
  espeak-ng -v "$1" -w "$work/whole.wav" "$2"
  sox -R -V1 "$work/whole.wav" -r 16000 "$work/$3.wav" gain -3 pad 0 1 trim 0 1
}
phrase en "Good morning to you all" 1
phrase es+f3 "Buenos días a todos" 2
phrase sw "Habari za asubuhi" 3
sox -R "$work"/[123].wav --comment "" ../src/ulimi/frontends/whisper/priming.flac

say() {
  espeak-ng -v "$1" -s 150 --stdout "$3" |
    ffmpeg -v error -y -i - -ar 16000 -b:a 24k -fflags +bitexact "synthetic-$2.opus"
}
say en-us english "Good morning. I would like to change the address on my account, please."
say es spanish "Buenos días. Quisiera cambiar la dirección de mi cuenta, por favor."
say de german "Guten Morgen. Ich möchte bitte die Adresse für mein Konto ändern."

turn() {
  espeak-ng -v "$1" -s 150 --stdout "$3" | sox -R - -r 16000 "$work/turn$2.wav" gain -3 pad 0 0.2
}
turn en-us 1 "Good morning. I would like to change the address on my account, please."
turn es 2 "Es que nos mudamos la semana pasada, y todavía no nos llega el correo."
turn en-us 3 "The new house is just around the corner from the old one."
turn es 4 "Muchas gracias por su ayuda, y que tenga usted un buen día."
sox -R "$work"/turn[1234].wav -t wav - |
  ffmpeg -v error -y -i - -b:a 24k -fflags +bitexact synthetic-english-spanish.opus

ffmpeg -v error -y -f lavfi -i "aevalsrc='(sin(880*PI*t)+sin(960*PI*t))/4*lt(mod(t,3),1)':d=5" \
  -ar 16000 -b:a 12k -fflags +bitexact synthetic-ring-tone.opus
