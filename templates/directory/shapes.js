// Holds parsed JSON to one of SCHEMAS, which are generated from certify's own models.
"use strict";

const Shapes = (() => {
  const { Malformed, Numeral, isObject } = Json;
  const TIME = /^(.{10})T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$/;

  const dayOf = (moment) => new Date(moment).toJSON()?.slice(0, 10) ?? "";
  const isDate = (text) => /^(?!0000)\d{4}-\d\d-\d\d$/.test(text) && dayOf(text) === text;
  const isMoment = (text) => isDate(TIME.exec(text)?.[1] ?? "") && isDate(dayOf(text));
  const same = (first, second) => JSON.stringify(first) === JSON.stringify(second);

  const TYPES = {
    array: Array.isArray,
    boolean: (value) => typeof value === "boolean",
    integer: (value) => value instanceof Numeral && value.isWhole,
    null: (value) => value === null,
    number: (value) => value instanceof Numeral && Number.isFinite(+value),
    object: isObject,
    string: (value) => typeof value === "string",
  };
  const bound = (holds) => (value, limit) => !(value instanceof Numeral) || holds(+value, limit);
  const TESTS = {
    type: (value, types) => [types].flat().some((type) => TYPES[type](value)),
    const: same,
    enum: (value, choices) => choices.some((choice) => same(value, choice)),
    pattern: (value, pattern) => !TYPES.string(value) || new RegExp(pattern).test(value),
    format: (value, format) => ({ date: isDate, "date-time": isMoment })[format](value),
    minimum: bound((value, limit) => value >= limit),
    maximum: bound((value, limit) => value <= limit),
    exclusiveMinimum: bound((value, limit) => value > limit),
    exclusiveMaximum: bound((value, limit) => value < limit),
    minItems: (value, least) => !Array.isArray(value) || value.length >= least,
    maxItems: (value, most) => !Array.isArray(value) || value.length <= most,
    minProperties: (value, least) => !isObject(value) || Object.keys(value).length >= least,
    maxProperties: (value, most) => !isObject(value) || Object.keys(value).length <= most,
  };
  const STRUCTURE = [
    ...["$defs", "$ref", "anyOf", "default", "items", "prefixItems", "required"],
    ...["properties", "additionalProperties", "propertyNames"],
  ];

  /** A keyword that is not known here stops the check, so that none is skipped unnoticed. */
  const knows = (keyword) => Object.hasOwn(TESTS, keyword) || STRUCTURE.includes(keyword);

  /**
   * The value, once it fits. Fields that are missing get their defaults; with `bare`, those at
   * their defaults are left out instead. Floats become plain numbers.
   */
  function fitted(value, schema, options, place) {
    const fail = (problem) => {
      throw new Malformed(`${place.join(".") || "it"} ${problem}`);
    };
    const inner = (item, part, ...keys) => fitted(item, part, options, [...place, ...keys]);
    for (const keyword of Object.keys(schema)) {
      if (!knows(keyword)) throw new Error(`The schema's keyword ${keyword} is not known.`);
    }
    for (const [keyword, holds] of Object.entries(TESTS)) {
      if (keyword in schema && !holds(value, schema[keyword])) fail("has a value that is not allowed");
    }
    if (schema.$ref) return inner(value, options.$defs[schema.$ref.split("/").pop()]);
    if (schema.anyOf) {
      let first;
      for (const choice of schema.anyOf) {
        try {
          return inner(value, choice);
        } catch (error) {
          if (!(error instanceof Malformed)) throw error;
          first ??= error;
        }
      }
      throw first;
    }
    if (schema.type === "number") return +value;
    if (Array.isArray(value)) {
      return value.map((item, at) => inner(item, schema.prefixItems?.[at] ?? schema.items ?? {}, at));
    }
    if (!isObject(value)) return value;

    const result = Object.create(null);
    const fields = new Map(Object.entries(schema.properties ?? {}));
    for (const key of schema.required ?? []) if (!(key in value)) fail(`lacks "${key}"`);
    for (const [key, item] of Object.entries(value)) {
      inner(key, schema.propertyNames ?? {}, key);
      const part = fields.get(key) ?? schema.additionalProperties ?? true;
      if (part === false) fail(`has the unknown key "${key}"`);
      result[key] = inner(item, part === true ? {} : part, key);
    }
    for (const [key, field] of fields) {
      if (!("default" in field)) continue;
      // A nested record is at its default when all of its own fields are.
      if (options.bare && same(result[key], field.$ref && isObject(field.default) ? {} : field.default)) {
        delete result[key];
      } else if (!options.bare && !(key in result)) {
        result[key] = field.default;
      }
    }
    return result;
  }

  const read = (value, schema) => fitted(value, schema, { $defs: schema.$defs }, []);
  const withoutDefaults = (value, { $defs }, name) => fitted(value, $defs[name], { $defs, bare: true }, []);

  return { dayOf, knows, read, withoutDefaults };
})();
