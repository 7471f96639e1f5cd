import assert from "node:assert/strict";
import { test } from "node:test";
import { adviceAsText, leadsTo, partsOf } from "../src/core/advice";
import { plainText } from "../src/core/terminal-text";

const actionsIn = (sentence) => partsOf(sentence).flatMap((part) => part.href ?? part.run ?? []);

test("a command that the dashboard can stand in for becomes its place", () => {
  const spent = "Raise it with `brevi config set budget.ticketUsd 4.50`, then `brevi retry -f T-1`.";
  assert.deepEqual(actionsIn(spent), ["/settings/budgets", "T-1"]);
  assert.ok(leadsTo(spent, "/settings/budgets"));
  assert.deepEqual(actionsIn("Add one with `brevi worker pair`. `brevi logs a/b` has more."), [
    "/workers",
    "/runs/a%2Fb/activity",
  ]);
  assert.equal(
    adviceAsText("It is not connected; run `brevi connect github`."),
    "It is not connected; open Connectors.",
  );
});

test("other commands stay as they are, and an agent's words lead to no other site", () => {
  assert.equal(adviceAsText("`make test` failed; run `brevi doctor`."), "make test failed; run brevi doctor.");
  assert.deepEqual(actionsIn("`brevi config set //elsewhere.test 1`"), ["/settings/%2F%2Felsewhere"]);
});

test("what a program printed is shown without its codes", () => {
  assert.equal(plainText("\x1b[1;31mFAILED\x1b(B\x1b[m one\r\n"), "FAILED one\n");
  assert.equal(plainText("\x1b]8;;https://example.test\x07a link\x1b]8;;\x1b\\"), "a link");
  assert.equal(plainText("10%\r\x1b[K100%\ndone"), "100%\ndone");
});
