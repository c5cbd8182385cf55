// Reading a line of the console. No word of it is ever dropped.

import { isNumeric, plainDigits, valueFor } from "./format.js";
import { parseJson } from "./forms.js";

const PAIR = /(?<=^|\s)(\w+)=("(?:[^"\\]|\\.)*"|\[.*?\](?=\s+\w+=|\s*$)|\S*)/g;

/** Quotes make one word of several. */
export const wordsIn = (text) => [...text.matchAll(/"([^"]*)"|\S+/g)].map(([word, quoted]) => quoted ?? word);

/** A command is `{description, properties, required, action(parameters)}`; the middle two are JSON Schema's. */
export function signature(name, { properties, required = [] }) {
  const kindOf = (property) =>
    property.enum?.join("|") ?? (isNumeric(property) ? "N" : property.type === "array" ? "[…]" : "…");
  const pair = ([key, property]) => {
    const written = `${key}=${kindOf(property)}`;
    return required.includes(key) ? written : `[${written}]`;
  };
  return [name, ...Object.entries(properties).map(pair)].join(" ");
}

/** `key=value key="two words" key=["a", "b"]`, or one JSON object. */
export function parametersIn(typed, name, command) {
  const refuse = (why) => {
    throw new Error(`Not played: ${why}. Type ${signature(name, command)}`);
  };
  const parameters = typed.startsWith("{") ? parseJson(typed, "That") : pairsIn(typed, command, refuse);
  // Left to the server, `order action=noop` would be played as another action.
  const foreign = Object.keys(parameters).find((key) => !Object.hasOwn(command.properties, key));
  return foreign === undefined ? parameters : refuse(`${name} takes no ${foreign}`);
}

function pairsIn(typed, command, refuse) {
  const parameters = {};
  const stray = typed.replace(PAIR, (pair, key, value) => {
    if (Object.hasOwn(parameters, key)) refuse(`${key} is given twice`);
    parameters[key] = /^["[]/.test(value) ? parseJson(value, key) : valueFor(command.properties[key], value);
    return "";
  });
  if (stray.trim()) refuse(`"${stray.trim()}" is not written as key=value`);
  return parameters;
}

/** The `{name, seed}` that the words after `reset` give, in either order. A name may be a number, or have spaces. */
export function choiceIn(given, names) {
  const isSeed = (word) => /^\d+$/.test(plainDigits(word));
  const readings = [
    { words: given },
    ...(given.length && isSeed(given.at(-1)) ? [{ words: given.slice(0, -1), seed: given.at(-1) }] : []),
    ...(given.length && isSeed(given[0]) ? [{ words: given.slice(1), seed: given[0] }] : []),
  ];
  // A task need not be listed, so one word that is no seed is left to the server.
  const reading =
    readings.find(({ words }) => names.includes(words.join(" "))) ??
    readings.find(({ words }) => words.length <= 1 && !words.some(isSeed));
  if (reading) return { name: reading.words.join(" ") || undefined, seed: reading.seed };
  throw new Error(
    `Nothing was done: reset takes one task and one seed (0 or more), not "${given.join(" ")}".`,
  );
}
