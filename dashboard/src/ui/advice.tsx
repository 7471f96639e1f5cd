import { type Part, partsOf } from "../core/advice";
import { path, post } from "../core/api";
import { isAtLeast } from "../core/me";
import { Button } from "./controls";

/** One of the host's sentences, with a button for each command that the dashboard can stand in for. */
export function Advice({ text }: { text: string }) {
  return <span class="advice">{partsOf(text).map(show)}</span>;
}

function show(part: Part) {
  if (part.kind === "code") return <code>{part.text}</code>;
  if (part.kind === "retry" && isAtLeast("member")) {
    return <Button onClick={() => post(path`/api/runs/${part.run}/retry`)}>{part.text}</Button>;
  }
  if (part.kind === "place" && isAtLeast(part.isForAdmins ? "admin" : "viewer")) {
    return (
      <a class="button" href={part.href}>
        {part.text}
      </a>
    );
  }
  return part.text;
}
