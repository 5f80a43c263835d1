// Runs on the audio thread, and posts the microphone's samples as 16-bit blocks of a tenth of a second.

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    block = new Int16Array(Math.round(sampleRate / 10));
    filled = 0;

    process([[samples = []]]) {
      for (const sample of samples) {
        this.block[this.filled++] = 32767 * Math.max(-1, Math.min(1, sample));
        if (this.filled === this.block.length) {
          this.port.postMessage(this.block);
          this.filled = 0;
        }
      }
      return true;
    }
  },
);
