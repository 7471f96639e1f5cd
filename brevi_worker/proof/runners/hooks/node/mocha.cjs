// Mocha. With --parallel, each worker runs a Mocha of its own for each file, and that one writes the report.
"use strict";

const { Names, ONLY_FILES, Report, claim, failureOf, harmless, isSelected } = require("./report.cjs");

const runs = new WeakMap(); // by Mocha instance, from when it starts to load files until its run ends

exports.patchMocha = (module) => {
  const prototype = module.exports.prototype;
  const { loadFiles, loadFilesAsync, run } = prototype;

  prototype.loadFiles = function (...args) {
    const reporting = runOf(this);
    try {
      return loadFiles.apply(this, args);
    } catch (error) {
      reporting?.failToLoad(error);
      throw error;
    }
  };

  if (loadFilesAsync) {
    prototype.loadFilesAsync = function (...args) {
      const reporting = runOf(this);
      return loadFilesAsync.apply(this, args).catch((error) => {
        reporting?.failToLoad(error);
        throw error;
      });
    };
  }

  prototype.run = function (...args) {
    if (ONLY_FILES && (runs.has(this) || !claim.isHeld)) this.options.failZero = false;
    if (!claim.isHeld && this.options.parallel && !this.isWorker && /Parallel/.test(this._runnerClass?.name)) {
      const report = new Report("mocha");
      return run.apply(this, args).once("end", () => report.close({ triedEveryTest: true }));
    }
    const reporting = runOf(this);
    if (reporting && ONLY_FILES) dropUnselected(this.suite);
    const runner = run.apply(this, args);
    if (reporting) harmless(() => reporting.listen(runner))();
    return runner;
  };
};

/** Undefined for a Mocha that a test has started. */
function runOf(mocha) {
  if (claim.take()) runs.set(mocha, new Run(mocha));
  return runs.get(mocha);
}

/** Every file is still loaded, since any of them may set up what the selected ones need. */
function dropUnselected(suite) {
  suite.tests = suite.tests.filter((test) => !test.file || isSelected(test.file));
  suite.suites.forEach(dropUnselected);
}

function testsIn(suite) {
  return [...suite.tests, ...suite.suites.flatMap(testsIn)];
}

// Mocha has methods for these two only from version 4.

/** The titles of a test's suites, outermost first, and then its own. */
function titlesOf(runnable) {
  if (!runnable || runnable.root) return [];
  return [...titlesOf(runnable.parent), runnable.title];
}

function isPending(runnable) {
  return Boolean(runnable) && (Boolean(runnable.pending) || isPending(runnable.parent));
}

class Run {
  #mocha;
  #runner;
  #report = new Report("mocha");
  #names = new Names();
  #entries = new Map(); // each test's name and outcome
  #loading;

  constructor(mocha) {
    this.#mocha = mocha;
    mocha.suite.bail(false);
    mocha.suite.on("pre-require", (context, file) => (this.#loading = file));
  }

  /** Mocha gives up at the first file that does not load. */
  failToLoad(error) {
    if (this.#loading) this.#report.addFileFailure(this.#loading, failureOf(error), { isLoadFailure: true });
    this.#close(false);
  }

  listen(runner) {
    this.#runner = runner;
    this.#nameTests();
    const passed = this.#mocha.options.dryRun ? "skipped" : "passed"; // a dry run calls every test passed
    runner.on("pass", harmless((test) => this.#record(test, passed)));
    runner.on("pending", harmless((test) => this.#record(test, "skipped")));
    runner.on("fail", harmless(this.#fail.bind(this)));
    runner.once("end", harmless(this.#end.bind(this)));
  }

  #fail(runnable, error) {
    const hit = runnable.type === "hook" ? this.#servedBy(runnable) : [];
    for (const test of hit.length > 0 ? hit : [runnable]) this.#record(test, "failed", failureOf(error));
  }

  /** The tests that a hook's failure spoils: those that it ran after, and those that now will not run. */
  #servedBy(hook) {
    const isAfterAll = /^"after all"/.test(hook.title);
    const current = hook.ctx?.currentTest && this.#entry(hook.ctx.currentTest);
    const isAfterEach = /^"after each"/.test(hook.title);
    return this.#wantedIn(hook.parent).filter((test) => {
      const entry = this.#entry(test);
      if (!entry.outcome) return !isPending(test);
      return entry.outcome === "passed" && (isAfterAll || (isAfterEach && entry === current));
    });
  }

  /** Those that --grep lets through. Mocha has already taken out those that `.only` does not. */
  #wantedIn(suite) {
    const { _grep: pattern, _invert: isInverted } = this.#runner;
    return testsIn(suite).filter((test) => (test.fullTitle().search(pattern) >= 0) !== Boolean(isInverted));
  }

  #record(test, outcome, failure) {
    const entry = this.#entry(test);
    entry.outcome = outcome;
    if (failure) this.#report.addFailure(entry, failure);
    else this.#report.add(entry, outcome);
  }

  #entry(test) {
    const original = test.retriedTest?.() ?? test; // a retry is a copy
    if (!this.#entries.has(original)) this.#entries.set(original, this.#names.next(test.file, titlesOf(test)));
    return this.#entries.get(original);
  }

  /** In the order of declaration, so that a repeated title has the same number whichever tests run. */
  #nameTests() {
    for (const test of testsIn(this.#mocha.suite)) this.#entry(test);
  }

  #end() {
    this.#report.checkAssertions();
    this.#close(this.#wantedIn(this.#mocha.suite).every((test) => this.#entry(test).outcome || isPending(test)));
  }

  #close(triedEveryTest) {
    this.#report.close({ triedEveryTest });
    if (runs.delete(this.#mocha)) claim.release();
  }
}
