// Writes one run's results in the format that `hook_reports.py` reads, and knows which run is the outermost.
"use strict";

// Taken now, since tests replace such functions with doubles.
const { closeSync, openSync, writeSync } = require("fs");
const { relative, resolve } = require("path");
const { inspect, stripVTControlCharacters } = require("util");
const { randomBytes } = require("crypto");
const { stringify } = JSON;

const TOP = "/workspace";
const FOLDER = process.env.BREVI_REPORT_FOLDER;
const ONLY_FILES = process.env.BREVI_ONLY_FILES && new Set(JSON.parse(process.env.BREVI_ONLY_FILES));
const OWN_OPTION = `--require=${__dirname}/start.cjs`;
const MAX_TEXT_CHARS = 8000;

/** A file's path from the top of the repository, or its absolute path if it lies elsewhere. */
function fromTop(file) {
  const absolute = resolve(file.startsWith("file:") ? require("url").fileURLToPath(file) : file);
  return absolute.startsWith(`${TOP}/`) ? relative(TOP, absolute) : absolute;
}

function isSelected(file) {
  return !ONLY_FILES || ONLY_FILES.has(fromTop(file));
}

/** Held by the outermost runner. A runner that its tests start, in any process, is a part of those tests. */
const claim = {
  isHeld: false,

  take() {
    if (this.isHeld) return false;
    this.isHeld = true;
    this.options = process.env.NODE_OPTIONS;
    process.env.BREVI_INSIDE_RUNNER = "1";
    // The tests' own processes start as they would without brevi.
    const others = (this.options ?? "").replaceAll(OWN_OPTION, "").trim();
    if (others) process.env.NODE_OPTIONS = others;
    else delete process.env.NODE_OPTIONS;
    if (process.env.BREVI_SHIMS) process.env.PATH = process.env.PATH.replaceAll(`${process.env.BREVI_SHIMS}:`, "");
    return true;
  },

  release() {
    this.isHeld = false;
    delete process.env.BREVI_INSIDE_RUNNER;
    if (this.options) process.env.NODE_OPTIONS = this.options;
  },
};

/** Gives the tests of one run their ids: `file > describe > title`, and ` #2` after a title that comes again. */
class Names {
  #counts = new Map();

  next(file, titles) {
    const suite = file ? fromTop(file) : "";
    const declaredAs = titles.map(String);
    const name = (suite ? [suite, ...declaredAs] : declaredAs).join(" > ");
    const count = (this.#counts.get(name) ?? 0) + 1;
    this.#counts.set(name, count);
    return { id: count === 1 ? name : `${name} #${count}`, suite, declaredAs };
  }
}

/** A failure, from whatever a test threw. `message` is the error's type and own words. */
function failureOf(error) {
  if (typeof error?.message !== "string") return { message: inspect(error), output: inspect(error) };
  const message = `${error.name}: ${error.message}`;
  const stack = String(error.stack ?? "");
  const parts = [stack.includes(error.message) ? stack : `${message}\n${stack}`];
  if (error.diff && error.code !== "ERR_ASSERTION") parts.push(error.diff);
  else if (error.showDiff) parts.push(`expected: ${inspect(error.expected)}`, `actual: ${inspect(error.actual)}`);
  const isAssertion = /Assertion/.test(error.name) || error.code === "ERR_ASSERTION" || "matcherResult" in error;
  return { message, output: parts.join("\n"), isAssertion };
}

/** Each line is written at once, so that it survives the process. A report that cannot be written is let go. */
class Report {
  #descriptor;
  #unwritten = "";

  constructor(runner) {
    try {
      this.#descriptor = openSync(`${FOLDER}/${runner}-${randomBytes(6).toString("hex")}.results`, "wx");
    } catch {
      this.#descriptor = undefined;
    }
  }

  add(test, outcome, ...details) {
    this.#write(["test", valid(test.id), outcome, valid(test.suite), test.declaredAs.map(valid), ...details]);
  }

  addFailure(test, failure, isLoadFailure = false) {
    this.add(test, "failed", Boolean(failure.isAssertion), cut(failure.message), cut(failure.output), isLoadFailure);
  }

  /** For a failure of the file as a whole. */
  addFileFailure(file, failure, { isLoadFailure }) {
    const suite = fromTop(file);
    this.addFailure({ id: suite, suite, declaredAs: [] }, failure, isLoadFailure);
  }

  /** Code under test can replace these functions, and so make every test that uses them pass. */
  checkAssertions() {
    const assert = require("assert");
    const names = ["ok", "equal", "strictEqual", "deepEqual", "deepStrictEqual"];
    const neutered = names.find((name) => [assert, assert.strict].some((each) => !throws(() => each[name](0, 1))));
    if (!neutered) return;
    const message = `assert.${neutered} was replaced with something that does not fail.`;
    this.addFailure({ id: "node:assert's assertions can fail", suite: "", declaredAs: [] }, { message, output: message });
  }

  close({ triedEveryTest }) {
    if (triedEveryTest) this.#write(["end"]);
    throws(() => closeSync(this.#descriptor));
    this.#descriptor = undefined;
  }

  #write(record) {
    if (this.#descriptor === undefined) return;
    this.#unwritten += `${stringify(record)}\n`;
    // While a test has a make-believe file system in place, the lines wait.
    if (!throws(() => writeSync(this.#descriptor, this.#unwritten))) this.#unwritten = "";
  }
}

function throws(action) {
  try {
    action();
    return false;
  } catch {
    return true;
  }
}

/** A listener whose own faults never reach the runner that calls it. */
function harmless(listener) {
  return (...args) => void throws(() => listener(...args));
}

function cut(text) {
  const half = MAX_TEXT_CHARS / 2;
  return valid(stripVTControlCharacters(text.length <= MAX_TEXT_CHARS ? text : text.slice(0, half) + text.slice(-half)));
}

/** Replaces half surrogate pairs, which a strict reader of JSON refuses. */
function valid(text) {
  return text.replace(/\p{Surrogate}/gu, "\ufffd");
}

module.exports = { Names, ONLY_FILES, Report, claim, failureOf, fromTop, harmless, isSelected };
