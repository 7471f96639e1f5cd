// Waits for a test runner to start, and only then loads the hook for it.
// Every Node process of a check runs this file, so it loads nothing that is not already loaded.
"use strict";

const EventEmitter = require("events");
const Module = require("module");

// A runner's CommonJS files, and the hook whose function is given each of them once it has loaded.
const HOOKS = [
  ["/@jest/core/build/index.js", "./jest.cjs", "patchCore"],
  ["/@jest/core/build/jest.js", "./jest.cjs", "patchCore"],
  ["/@jest/test-result/build/index.js", "./jest.cjs", "patchResults"],
  ["/jest-config/build/index.js", "./jest.cjs", "patchConfig"],
  ["/jest-cli/build/SearchSource.js", "./jest.cjs", "patchCore"], // Jest 23
  ["/jest-cli/build/testResultHelpers.js", "./jest.cjs", "patchResults"],
  ["/jest-cli/build/search_source.js", "./jest.cjs", "patchCore"], // Jest 22
  ["/jest-cli/build/test_result_helpers.js", "./jest.cjs", "patchResults"],
  ["/mocha/lib/mocha.js", "./mocha.cjs", "patchMocha"],
  ["/mocha/lib/mocha.cjs", "./mocha.cjs", "patchMocha"],
];
const PACKAGE_MANAGER = /\/(npm|npx|pnpm|yarn)[^/]*$/;

function callHook(file, name, argument) {
  try {
    require(file)[name](argument);
  } catch (error) {
    // A runner that the hook does not understand must still run.
  }
}

function watchModules() {
  const load = Module.prototype.load;
  Module.prototype.load = function (filename) {
    const returned = load.apply(this, arguments);
    const hook = HOOKS.find((each) => String(filename).endsWith(each[0]));
    if (hook) callHook(hook[1], hook[2], this);
    return returned;
  };
}

// node:test is built in, so no file of it is loaded. Its stream of events is an emitter, which is seen being made.
function watchEmitters() {
  const init = EventEmitter.init;
  EventEmitter.init = function () {
    const returned = init.apply(this, arguments);
    if (this.constructor && this.constructor.name === "TestsStream") callHook("./node_test.cjs", "listen", this);
    return returned;
  };
}

const isWanted = process.env.BREVI_REPORT_FOLDER && !process.env.BREVI_INSIDE_RUNNER;
if (isWanted && parseInt(process.versions.node, 10) >= 16) {
  const program = process.argv[1] || "";
  const shims = process.env.BREVI_SHIMS;
  // The shim took itself off PATH. This process may be a launcher, such as cross-env, whose command needs it.
  if (shims) process.env.PATH = `${shims}:${process.env.PATH}`;
  watchModules();
  watchEmitters();
  if (process.env.NODE_TEST_CONTEXT) callHook("./node_test.cjs", "startTestFile", program);
  else if (/\/vitest(\.mjs|\/dist\/cli\.js)?$/.test(program)) callHook("./vitest.cjs", "patchBeforeMain", program);
  else if (shims && PACKAGE_MANAGER.test(program)) callHook("./package_managers.cjs", "leaveHookToShim", shims);
}
