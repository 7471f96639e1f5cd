// node:test. `node --test` starts a process for each file, and each of those writes a report of its own.
"use strict";

const { Names, Report, claim, failureOf, harmless, isSelected } = require("./report.cjs");

let waitingRun; // of a test file that has not yet declared a test

/** In a process that `node --test` started, before the file loads. */
exports.startTestFile = (file) => {
  if (!file) return;
  claim.take();
  waitingRun = new Run(file);
  if (isSelected(file)) return;
  waitingRun.leaveOut();
  process.exit(0);
};

exports.listen = (stream) => {
  if (waitingRun) {
    waitingRun.listen(stream);
    waitingRun = undefined;
    return;
  }
  if (claim.isHeld) return;
  const makers = callers();
  if (makers.includes("new TestHook")) return; // each hook has a stream, which stays silent
  const isInOneProcess = /isolation[= ]none/.test(`${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`);
  if (makers.includes("node:internal/test_runner/runner") && !isInOneProcess) {
    // The stream of `node --test` or `run()` only relays what other processes report themselves.
    const report = new Report("node");
    stream.on("test:plan", (plan) => plan.nesting === 0 && report.close({ triedEveryTest: true }));
    return;
  }
  claim.take();
  new Run(isInOneProcess ? undefined : process.argv[1]).listen(stream);
};

/** The present stack, as text. */
function callers() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 30;
  const stack = String(new Error().stack);
  Error.stackTraceLimit = limit;
  return stack;
}

/** The tests of one process. Their events come in the order of declaration, each start before its children's. */
class Run {
  #file;
  #report = new Report("node");
  #names = new Names();
  #open = []; // the suites and tests that have started and not ended, outermost first
  #tests = []; // those that have ended
  #hasStream = false;
  #isComplete = false;
  #uncaught;

  /** With no `file`, the process runs many, and each event says which. */
  constructor(file) {
    this.#file = file;
    process.on("uncaughtExceptionMonitor", (error) => (this.#uncaught ??= error));
    process.on("beforeExit", () => (this.#isComplete ||= !this.#hasStream));
    process.on("exit", harmless(this.#exit.bind(this)));
  }

  leaveOut() {
    this.#isComplete = true;
  }

  listen(stream) {
    this.#hasStream = true;
    stream.on("test:start", harmless(this.#start.bind(this)));
    stream.on("test:pass", harmless(this.#end.bind(this)));
    stream.on("test:fail", harmless(this.#end.bind(this)));
    stream.on("test:plan", (plan) => (this.#isComplete ||= plan.nesting === 0));
  }

  #start(event) {
    this.#open.length = event.nesting;
    this.#open.push({ name: event.name, firstChild: this.#tests.length });
  }

  #end(event) {
    const error = event.details?.error;
    const failure = error && failureOf(error.cause ?? error);
    const started = this.#open[event.nesting];
    if (!started) {
      if (failure) this.#failAll(this.#tests, failure); // a hook at the top of the file
      return;
    }
    const titles = this.#open.slice(0, event.nesting + 1).map((each) => each.name);
    const children = this.#tests.slice(started.firstChild);
    this.#open.length = event.nesting;
    const isSuite = event.details?.type === "suite";
    const isExcused = [event.skip, event.todo, event.expectFailure && !error].some((mark) => mark || mark === "");
    const hasOwnFailure = failure && !isExcused && error.failureType !== "subtestsFailed";
    if (hasOwnFailure && (isSuite || error.failureType === "hookFailed")) this.#failAll(children, failure);
    for (const child of children.filter((each) => each.cancellation)) {
      if (isExcused) this.#record(child, "skipped");
      else this.#record(child, "failed", hasOwnFailure ? failure : child.cancellation);
    }
    if (isSuite && !(hasOwnFailure && children.every((child) => child.outcome !== "failed"))) return;

    const test = this.#names.next(this.#file ?? event.file, titles);
    this.#tests.push(test);
    if (isExcused) this.#record(test, "skipped");
    else if (!failure) this.#record(test, "passed");
    else if (error.failureType === "cancelledByParent" && event.nesting > 0) test.cancellation = failure; // ask it why
    else if (hasOwnFailure) this.#record(test, "failed", failure);
    else this.#record(test, "failed", children.find((child) => child.failure)?.failure ?? failure);
  }

  #failAll(tests, failure) {
    for (const test of tests.filter((each) => each.outcome === "passed")) this.#record(test, "failed", failure);
  }

  #record(test, outcome, failure) {
    Object.assign(test, { outcome, failure, cancellation: undefined });
    if (failure) this.#report.addFailure(test, failure);
    else this.#report.add(test, outcome);
  }

  #exit(code) {
    const isLoadFailure = this.#tests.length === 0;
    const isUnexplained = (process.exitCode || code) && !this.#tests.some((test) => test.failure);
    if (isUnexplained && this.#file) {
      const error = this.#uncaught ?? new Error(`The file's process exited with code ${process.exitCode || code}.`);
      this.#report.addFileFailure(this.#file, failureOf(error), { isLoadFailure });
    } else if (this.#isComplete && this.#tests.length === 0 && this.#file) {
      // Node prints such a file as a test that passed. Naming it here lets the reader of TAP see a repeat.
      this.#report.add(this.#names.next(this.#file, []), "skipped");
    }
    this.#report.checkAssertions();
    this.#report.close({ triedEveryTest: this.#isComplete || Boolean(isUnexplained && isLoadFailure) });
  }
}
