import assert from "node:assert/strict";
import { test } from "node:test";
import { draft, forgetDrafts, hasDrafts, message } from "../src/core/drafts";
import { me } from "../src/core/me";

test("a failed send keeps the words and their key, and an edit gets a new key", async () => {
  const keys = [];
  const lose = async (key) => {
    keys.push(key);
    throw new Error("lost");
  };
  message("note", "").set("Hello");
  await assert.rejects(message("note", "").send(lose));
  await assert.rejects(message("note", "").send(lose));
  message("note", "").set("Hello again");
  await message("note", "").send(async (key) => keys.push(key));
  assert.equal(keys[0], keys[1]);
  assert.notEqual(keys[1], keys[2]);
  assert.equal(message("note", "").value, "");
});

test("what is typed while a send is on its way is kept", async () => {
  message("reply", "").set("One");
  await message("reply", "").send(async () => message("reply", "").set("One, two"));
  assert.equal(message("reply", "").value, "One, two");
});

test("a damaged draft is empty, and a full storage still holds the words until a reload", (context) => {
  localStorage.setItem("brevi.draft.operator.damaged", "{");
  assert.equal(draft("damaged", "empty").value, "empty");
  const warn = context.mock.method(console, "warn", () => {});
  draft("huge", "").set("x".repeat(11 * 2 ** 20));
  assert.equal(warn.mock.callCount(), 1);
  assert.equal(draft("huge", "").value.length, 11 * 2 ** 20);
});

test("a draft is one person's, and signing out takes it off the disk", () => {
  draft("plan", "").set("Mine");
  me.value = { role: "member", person: { id: "ada" } };
  assert.equal(draft("plan", "").value, "");
  assert.ok(hasDrafts());
  forgetDrafts();
  assert.ok(!hasDrafts());
});
