// SQL as the auditor. Every value comes as text, so no amount is rounded.

import { asOperator } from "../lib/api.js";

const FORMAT = "JSONCompactStringsEachRowWithNamesAndTypes";
const HEADER_LINES = 2;
const MAX_CHARACTERS = 32 << 20;

/** Gives `{names, types, rows, isCut}`, and reads no further than `maxRows`. */
export async function runQuery(sql, params = {}, maxRows = 10_000) {
  const options = Object.entries(params).map(([name, value]) => [`param_${name}`, value]);
  const response = await asOperator("POST", `/sql?${new URLSearchParams([["default_format", FORMAT], ...options])}`, sql);
  const { lines, isCut } = await firstLines(response, HEADER_LINES + maxRows);
  const [names = [], types = [], ...rows] = lines.map(parsed);
  return { names, types, rows, isCut };
}

/** The same, with each row as an object. */
export async function queryRecords(sql, params) {
  const { names, rows, isCut } = await runQuery(sql, params);
  return { records: rows.map((row) => Object.fromEntries(names.map((name, place) => [name, row[place]]))), isCut };
}

/** Maps the name of each `{name:Type}` to its type. */
export const parametersOf = (sql) => new Map(Array.from(sql.matchAll(/\{\s*(\w+)\s*:([^{}]+)\}/g), ([, name, type]) => [name, type]));

async function firstLines(response, most) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [text, count, done] = ["", 0, false];
  while (!done && count <= most && text.length < MAX_CHARACTERS) {
    const piece = await reader.read().catch(() => {
      throw new Error("The result was cut short. Ask for less, or try again.");
    });
    done = piece.done;
    text += piece.value ?? "";
    count += (piece.value ?? "").split("\n").length - 1;
  }
  await reader.cancel();
  return { lines: text.split("\n", Math.min(count, most)), isCut: !done };
}

function parsed(line) {
  try {
    const row = JSON.parse(line);
    if (Array.isArray(row) && row.every((value) => typeof value === "string")) return row;
  } catch {
    // It is refused below, as any other shape is.
  }
  throw new Error("The result is not in this page's format. Leave out any FORMAT clause.");
}
