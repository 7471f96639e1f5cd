import assert from "node:assert/strict";
import { test } from "node:test";
import { joinPages } from "../src/core/paging";

const page = (ids, next) => ({ runs: [...ids].map((id) => ({ id })), next });

test("a run that has left the newest page does not come back further down", () => {
  assert.deepEqual(joinPages(page("ac", 3), page("abcde", 5)), page("acde", 5));
});

test("earlier rows are dropped when there would be a gap before them, or the list has ended", () => {
  assert.deepEqual(joinPages(page("xy", 9), page("abcd", 4)), page("xy", 9));
  assert.deepEqual(joinPages(page("ab"), page("abcd", 4)), page("ab"));
});
