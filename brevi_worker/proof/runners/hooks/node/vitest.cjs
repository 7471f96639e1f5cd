// Vitest. Its main class is patched and no reporter is added, since naming one would switch the repository's off.
"use strict";

const { readdirSync, realpathSync } = require("fs");
const Module = require("module");
const { join } = require("path");
const { pathToFileURL } = require("url");
const { Names, ONLY_FILES, Report, claim, failureOf, harmless, isSelected } = require("./report.cjs");

/** Vitest is made of ES modules, which cannot be watched as they load. So its core is loaded first, from here. */
exports.patchBeforeMain = (program) => {
  const core = findCore(realpathSync(program).replace(/\/(vitest\.mjs|dist\/cli\.js)$/, "/dist"));
  if (!core) return;
  const runMain = Module.runMain;
  Module.runMain = (...args) => {
    Module.runMain = runMain;
    import(pathToFileURL(core))
      .then((exported) => patch(findPrototype(Object.values(exported))))
      .catch(() => {}) // a Vitest that the hook does not understand must still run
      .then(() => runMain(...args));
  };
};

function findCore(dist) {
  const files = readdirSync(dist)
    .filter((folder) => folder === "chunks" || folder === "vendor")
    .flatMap((folder) => readdirSync(join(dist, folder)).map((name) => join(dist, folder, name)));
  const named = (pattern) => files.find((file) => pattern.test(file));
  return named(/\/cli-api\.[^/]+\.js$/) ?? named(/\/vendor\/node\.[^/]+\.js$/);
}

function findPrototype(exported) {
  const named = (name) => exported.find((each) => typeof each === "function" && each.name === name);
  if (named("Vitest")) return named("Vitest").prototype;
  // Before version 3 the class is private, but its plugin makes an instance. That is caught, and abandoned, at the
  // constructor's first assignment.
  let prototype;
  Object.defineProperty(Object.prototype, "mode", {
    configurable: true,
    set() {
      prototype = Object.getPrototypeOf(this);
      throw new Error("Only the prototype was wanted.");
    },
  });
  try {
    named("VitestPlugin")().catch(() => {});
  } finally {
    delete Object.prototype.mode;
  }
  return prototype;
}

function patch(prototype) {
  const { report, runFiles, start } = prototype;
  let run; // of the outermost instance

  prototype.start = function (...args) {
    if (claim.take()) run = new Run(this);
    return start.apply(this, args);
  };

  prototype.runFiles = function (specifications, ...rest) {
    const selected = run?.vitest === this ? run.select(specifications) : specifications;
    return runFiles.call(this, selected, ...rest);
  };

  prototype.report = function (event, ...args) {
    if (run?.vitest === this) harmless(() => run.hear(event))();
    return report.call(this, event, ...args);
  };
}

class Run {
  #report = new Report("vitest");
  #written = new Set(); // the ids of files
  #expectedFiles = 0;
  #hasUntriedTest = false;

  constructor(vitest) {
    this.vitest = vitest;
    for (const { config } of [vitest, ...(vitest.projects ?? [])]) {
      config.bail = 0;
      if (ONLY_FILES) config.passWithNoTests = true;
    }
    process.on("exit", harmless(this.#exit.bind(this)));
  }

  select(specifications) {
    const selected = specifications.filter((each) => isSelected(each.moduleId ?? each[1]));
    this.#expectedFiles += selected.length;
    return selected;
  }

  hear(event) {
    if (event !== "onTaskUpdate" && event !== "onTestModuleEnd") return;
    for (const file of this.vitest.state.getFiles()) {
      if (!this.#written.has(file.id) && hasEnded(file) && testsIn(file).every(hasEnded)) this.#addFile(file);
    }
  }

  #exit() {
    for (const file of this.vitest.state.getFiles()) {
      if (!this.#written.has(file.id)) this.#addFile(file);
    }
    for (const error of this.vitest.state.getUnhandledErrors()) {
      this.#report.addFailure(new Names().next(error?.VITEST_TEST_PATH, ["(unhandled error)"]), failureOf(error));
    }
    this.#report.close({ triedEveryTest: !this.#hasUntriedTest && this.#written.size >= this.#expectedFiles });
  }

  #addFile(file) {
    this.#written.add(file.id);
    this.#hasUntriedTest ||= !hasEnded(file);
    const error = file.result?.errors?.[0];
    if (error && testsIn(file).length === 0) {
      this.#report.addFileFailure(file.filepath, failureOf(error), { isLoadFailure: true });
    }
    const names = new Names();
    const visit = (suite, titles, outerError) => {
      const hookError = suite.result?.errors?.[0] ?? outerError;
      for (const task of suite.tasks) {
        if (task.tasks) visit(task, [...titles, task.name], hookError);
        else this.#addTest(task, names.next(file.filepath, [...titles, task.name]), hookError);
      }
    };
    visit(file, [], undefined);
  }

  #addTest(task, test, hookError) {
    const state = task.result?.state;
    // Vitest also marks as skipped, after the event, the tests whose beforeAll hook failed.
    const isSkipped = task.mode === "todo" || (task.mode === "skip" && !(hookError && task.result));
    if (state === "fail") {
      const failures = (task.result.errors ?? [hookError]).map(failureOf);
      this.#report.addFailure(test, { ...failures[0], output: failures.map((each) => each.output).join("\n") });
    } else if (isSkipped) this.#report.add(test, "skipped");
    else if (hookError) this.#report.addFailure(test, failureOf(hookError));
    else if (state === "pass" && !task.fails) this.#report.add(test, "passed");
    else if (hasEnded(task)) this.#report.add(test, "skipped");
    else this.#hasUntriedTest = true;
  }
}

function hasEnded(task) {
  return ["pass", "fail", "skip", "todo"].includes(task.result?.state ?? task.mode);
}

function testsIn(suite) {
  return suite.tasks.flatMap((task) => (task.tasks ? testsIn(task) : [task]));
}
