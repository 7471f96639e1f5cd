import { navigate } from "../../core/router";
import { mergeWarnings } from "../../core/standing";
import { Ask, showDialog } from "../../ui/dialog";
import { Notice } from "../../ui/layout";
import { toast } from "../../ui/toasts";
import type { PullView } from "./view";

const METHODS = { squash: "Squash into one commit", merge: "Make a merge commit", rebase: "Rebase the commits" };
const LAST_METHOD = "brevi.merge";

/** The ways to merge, with the last one that was used chosen. */
export function MethodChoice() {
  const usual = localStorage.getItem(LAST_METHOD) ?? "squash";
  return Object.entries(METHODS).map(([method, name]) => (
    <label key={method} class="line">
      <input type="radio" name="method" value={method} defaultChecked={method === usual} />
      {name}
    </label>
  ));
}

/** The method that a form's `MethodChoice` has, which is offered first from then on. */
export function rememberMethod(values: FormData): string {
  const method = String(values.get("method"));
  localStorage.setItem(LAST_METHOD, method);
  return method;
}

export const showMerge = (view: PullView) => showDialog(<Merge opened={view} />);

/** It merges only the head that the page had when it was opened, and follows all else that changes meanwhile. */
function Merge({ opened }: { opened: PullView }) {
  const { detail, run, write, here } = opened.latest.value ?? opened;
  const { pull, troubles, headSha, mergeableState } = detail;
  const merge = async (values: FormData) => {
    const method = rememberMethod(values);
    await write("merge", { method, sha: opened.detail.headSha });
    toast(`Merged #${pull.number}`);
  };
  if (headSha !== opened.detail.headSha) {
    return (
      <Ask
        key="moved"
        title={`#${pull.number} was not merged`}
        verb="See the commits"
        onConfirm={() => navigate(`${here}/commits`)}
      >
        <p class="muted">Someone has pushed to it since you read it. Look at what is new, and then merge again.</p>
      </Ask>
    );
  }
  return (
    <Ask title={`Merge #${pull.number} into ${pull.baseBranch}?`} verb="Merge" onConfirm={merge}>
      {mergeWarnings(run, troubles, headSha, mergeableState).map((text) => (
        <Notice key={text} tone="warn" text={text} />
      ))}
      <MethodChoice />
    </Ask>
  );
}
