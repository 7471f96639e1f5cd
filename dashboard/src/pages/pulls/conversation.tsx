import { Check, ChevronRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { message } from "../../core/drafts";
import { useAction } from "../../core/hooks";
import { isAtLeast } from "../../core/me";
import type { PullDetailResponse, PullThread } from "../../shapes";
import { Advice } from "../../ui/advice";
import { Button, Form, Problem } from "../../ui/controls";
import { Patch } from "../../ui/diff";
import { Badge } from "../../ui/layout";
import { Markdown } from "../../ui/markdown";
import { MarkdownEditor } from "../../ui/markdown-editor";
import { Ago } from "../../ui/text";
import { isOpen, type Write } from "./view";

const VERDICTS: Record<string, ComponentChildren> = {
  APPROVED: <Badge tone="good">Approved</Badge>,
  CHANGES_REQUESTED: <Badge tone="bad">Requested changes</Badge>,
  DISMISSED: <Badge>Dismissed</Badge>,
};

interface Said {
  author: string;
  body: string;
  createdAt?: string;
  state?: string;
}

function Comment({ author, body, createdAt, state = "" }: Said) {
  return (
    <article class="comment">
      <p class="line">
        <span class="avatar" aria-hidden="true">
          {author.charAt(0)}
        </span>
        <strong>{author}</strong>
        {VERDICTS[state]}
        <span class="muted">{createdAt && <Ago at={createdAt} />}</span>
      </p>
      {body && <Markdown text={body} />}
    </article>
  );
}

export function Conversation({ detail, write }: { detail: PullDetailResponse; write: Write }) {
  const reviews = detail.reviews.filter(({ body, state }) => body || state in VERDICTS);
  const said: Said[] = [
    { ...detail.pull, body: detail.body || "*It has no description.*" },
    ...detail.comments,
    ...reviews.map((review) => ({ ...review, createdAt: review.submittedAt })),
  ];
  const entries = [
    ...said.map((each, at) => ({
      time: each.createdAt,
      view: (
        <div key={at} class="card">
          <Comment {...each} />
        </div>
      ),
    })),
    ...detail.threads.map((thread) => ({
      time: thread.comments[0]?.createdAt,
      view: <Thread key={thread.id} thread={thread} write={write} canResolve={!detail.missingLink} />,
    })),
  ];
  return (
    <div class="stack readable">
      {entries.sort((a, b) => (a.time ?? "9").localeCompare(b.time ?? "9")).map(({ view }) => view)}
      <Composer detail={detail} write={write} />
    </div>
  );
}

function Composer({ detail, write }: { detail: PullDetailResponse; write: Write }) {
  const { pull, missingLink, verdicts } = detail;
  const canReview = !missingLink && isOpen(pull);
  const { value: body, set: setBody, send: sendOnce } = message(`comment.${pull.url}`, "");
  const { busy, error, run } = useAction();
  const send = (action: string, event?: string) =>
    run(() => sendOnce((key) => write(action, { body, event }, key), event));
  if (!isAtLeast("member")) return null;
  return (
    <Form class="stack" label="Add to the conversation" onSubmit={() => body.trim() && send("comment")}>
      <MarkdownEditor label="Comment" placeholder="Leave a comment, or a review…" value={body} onInput={setBody} />
      <Problem text={error} />
      <div class="actions wrap">
        {canReview && verdicts?.mayRequestChanges !== false && (
          <Button disabled={!body.trim()} onClick={() => send("review", "REQUEST_CHANGES")}>
            Request changes
          </Button>
        )}
        {canReview && verdicts?.mayApprove !== false && (
          <Button icon={Check} onClick={() => send("review", "APPROVE")}>
            Approve
          </Button>
        )}
        <Button kind="primary" busy={busy} disabled={!body.trim()}>
          Comment
        </Button>
      </div>
      {canReview && verdicts?.advice && (
        <p class="muted small">
          <Advice text={verdicts.advice} />
        </p>
      )}
    </Form>
  );
}

export function Thread({ thread, write, canResolve }: { thread: PullThread; write: Write; canResolve: boolean }) {
  const { id, path, line, resolved, diffHunk, comments } = thread;
  const { value: body, set: setBody, send } = message(`reply.${id}`, "");
  const { busy, error, run } = useAction();
  const reply = () => run(() => send((key) => write("reply", { commentId: comments[0]?.id, body }, key)));
  return (
    <details class="card file thread" open={!resolved}>
      <summary>
        <ChevronRight class="twist" />
        <span class="mono grow">{line ? `${path}:${line}` : path}</span>
        {thread.outdated && <Badge tone="warn">Outdated</Badge>}
        {resolved && <Badge tone="good">Resolved</Badge>}
      </summary>
      {diffHunk && <Patch patch={diffHunk} path={path} last={4} />}
      {comments.map((comment) => (
        <Comment key={comment.id} {...comment} />
      ))}
      {isAtLeast("member") && (
        <Form class="line wrap reply" onSubmit={() => body.trim() && reply()}>
          <input
            class="grow"
            aria-label="Reply"
            placeholder="Reply…"
            value={body}
            onInput={(event) => setBody(event.currentTarget.value)}
          />
          <Button busy={busy} disabled={!body.trim()}>
            Reply
          </Button>
          {canResolve && (
            <Button onClick={() => write("resolve-thread", { threadId: id, resolved: !resolved })}>
              {resolved ? "Unresolve" : "Resolve"}
            </Button>
          )}
          <Problem text={error} />
        </Form>
      )}
    </details>
  );
}
