// JSON that every reader reads alike. JSON.parse would take the last of two equal keys.
"use strict";

const Json = (() => {
  const MAX_DEPTH = 200;
  const SPACE = /[ \t\n\r]*/y;
  const WORD = /true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?/y;

  class Malformed extends Error {}

  /** A number as it was written. A scheme's digest tells 1 from 1.0. */
  class Numeral {
    constructor(text) {
      this.text = text;
    }
    get isWhole() {
      return !/[.eE]/.test(this.text);
    }
    valueOf() {
      return Number(this.text);
    }
    toJSON() {
      return this.valueOf();
    }
  }

  const isObject = (value) =>
    typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Numeral);

  function decoded(bytes) {
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch {
      throw new Malformed("it is not text in UTF-8");
    }
  }

  /** Objects have no prototype, so that any key is only a key. Numbers are `Numeral`s. */
  function parse(bytes, mostValues = 10_000_000) {
    let marks = 0;
    for (let index = 0; index < bytes.length; index++) {
      if (bytes[index] === 0x2c || bytes[index] === 0x5b || bytes[index] === 0x7b) marks++;
    }
    if (marks > mostValues) throw new Malformed("it has too many values");
    const text = decoded(bytes);
    let at = 0;

    function fail() {
      throw new Malformed(`it is not JSON at character ${at + 1}`);
    }
    function match(pattern) {
      pattern.lastIndex = at;
      const [found] = pattern.exec(text) ?? fail();
      at += found.length;
      return found;
    }
    function take(mark) {
      match(SPACE);
      if (text[at] !== mark) return false;
      at++;
      return true;
    }
    function restOfString() {
      const start = at - 1;
      while (text[at] !== '"') {
        if (at >= text.length) fail();
        at += text[at] === "\\" ? 2 : 1;
      }
      try {
        return JSON.parse(text.slice(start, ++at));
      } catch {
        return fail();
      }
    }
    function members(end, read) {
      if (take(end)) return;
      do read();
      while (take(","));
      if (!take(end)) fail();
    }
    function value(depth) {
      if (depth > MAX_DEPTH) throw new Malformed("it is nested too deeply");
      if (take('"')) return restOfString();
      if (take("[")) {
        const list = [];
        members("]", () => list.push(value(depth + 1)));
        return list;
      }
      if (take("{")) {
        const object = Object.create(null);
        members("}", () => {
          const key = take('"') ? restOfString() : fail();
          if (key in object) throw new Malformed("a key occurs twice");
          object[key] = take(":") ? value(depth + 1) : fail();
        });
        return object;
      }
      const word = match(WORD);
      return /^[tfn]/.test(word) ? JSON.parse(word) : new Numeral(word);
    }

    const result = value(0);
    match(SPACE);
    return at === text.length ? result : fail();
  }

  /** By Unicode code points. JavaScript's own order is by UTF-16 units, which differs. */
  function byCodePoints(first, second) {
    for (let index = 0; index < Math.min(first.length, second.length); index++) {
      const difference = first.codePointAt(index) - second.codePointAt(index);
      if (difference) return difference;
    }
    return first.length - second.length;
  }

  function floatText(number) {
    if (number === 0) return Object.is(number, -0) ? "-0.0" : "0.0";
    if (Math.abs(number) < 1e-4 || Math.abs(number) >= 1e16) {
      return number.toExponential().replace(/(e[+-])(\d)$/, "$10$2");
    }
    return Number.isInteger(number) ? `${number}.0` : String(number);
  }

  /** ASCII, with sorted keys and no spaces. A plain number is written as a float. */
  function canonical(value) {
    if (value instanceof Numeral) return value.isWhole ? String(BigInt(value.text)) : floatText(+value);
    if (typeof value === "number") return floatText(value);
    if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
    if (isObject(value)) {
      const keys = Object.keys(value).sort(byCodePoints);
      return `{${keys.map((key) => `${canonical(key)}:${canonical(value[key])}`).join(",")}}`;
    }
    const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
    return JSON.stringify(value).replace(/[\x7f-\uffff]/g, escape);
  }

  return { Malformed, Numeral, byCodePoints, canonical, isObject, parse };
})();
