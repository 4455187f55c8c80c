// SHA-256 of bytes, files and folders. WebCrypto cannot stream, so large files are hashed here.
"use strict";

const Digests = (() => {
  const MAX_AT_ONCE = 64 * 2 ** 20;
  const CHUNK = 4 * 2 ** 20;

  const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const raw = async (bytes) => new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  const ofBytes = async (bytes) => hex(await raw(bytes));

  // FIPS 180-4 takes its constants from the fractions of the roots of the first primes.
  const PRIMES = [];
  for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);
  const fraction = (root) => Math.floor((root % 1) * 2 ** 32);
  const START = Int32Array.from(PRIMES.slice(0, 8), (prime) => fraction(Math.sqrt(prime)));
  const ROUNDS = Int32Array.from(PRIMES, (prime) => fraction(Math.cbrt(prime)));
  const rotr = (word, by) => (word >>> by) | (word << (32 - by));

  /** Takes whole blocks of 64 bytes into the state. */
  function absorb(state, view) {
    const words = new Int32Array(64);
    for (let start = 0; start < view.byteLength; start += 64) {
      for (let t = 0; t < 16; t++) words[t] = view.getInt32(start + 4 * t);
      for (let t = 16; t < 64; t++) {
        const x = words[t - 15], y = words[t - 2];
        const first = rotr(x, 7) ^ rotr(x, 18) ^ (x >>> 3);
        const second = rotr(y, 17) ^ rotr(y, 19) ^ (y >>> 10);
        words[t] = (words[t - 16] + first + words[t - 7] + second) | 0;
      }
      let a = state[0], b = state[1], c = state[2], d = state[3];
      let e = state[4], f = state[5], g = state[6], h = state[7];
      for (let t = 0; t < 64; t++) {
        const choice = (e & f) ^ (~e & g), majority = (a & b) ^ (a & c) ^ (b & c);
        const first = (h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + choice + ROUNDS[t] + words[t]) | 0;
        const second = ((rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + majority) | 0;
        h = g; g = f; f = e; e = (d + first) | 0;
        d = c; c = b; b = a; a = (first + second) | 0;
      }
      state[0] += a; state[1] += b; state[2] += c; state[3] += d;
      state[4] += e; state[5] += f; state[6] += g; state[7] += h;
    }
  }

  /** `onRead` hears of each piece's size, and may throw to stop the work. */
  async function inChunks(file, onRead) {
    const state = START.slice();
    const whole = file.size - (file.size % 64);
    for (let start = 0; start < whole; start += CHUNK) {
      const chunk = await file.slice(start, Math.min(start + CHUNK, whole)).arrayBuffer();
      absorb(state, new DataView(chunk));
      onRead(chunk.byteLength);
    }
    const rest = new Uint8Array(await file.slice(whole).arrayBuffer());
    const last = new Uint8Array(rest.length < 56 ? 64 : 128);
    last.set([...rest, 0x80]);
    const view = new DataView(last.buffer);
    view.setBigUint64(last.length - 8, BigInt(file.size) * 8n);
    absorb(state, view);
    return Array.from(state, (word) => (word >>> 0).toString(16).padStart(8, "0")).join("");
  }

  async function ofFile(file, onRead) {
    if (file.size > MAX_AT_ONCE) return inChunks(file, onRead);
    const digest = await ofBytes(await file.arrayBuffer());
    onRead(file.size);
    return digest;
  }

  /** A folder's digest, from a Map of its files' digests by name. */
  function ofListing(digests) {
    const key = (name) => name.replaceAll("/", "\0"); // So names sort by their components.
    const names = [...digests.keys()].sort((a, b) => Json.byCodePoints(key(a), key(b)));
    const pairs = names.flatMap((name) => digests.get(name).match(/../g));
    return ofBytes(Uint8Array.from(pairs, (pair) => parseInt(pair, 16)));
  }

  return { inChunks, ofBytes, ofFile, ofListing, raw };
})();
