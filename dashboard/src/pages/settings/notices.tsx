import { Bell, Plus, Send, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, get, path, post, unlessDone } from "../../core/api";
import { plural } from "../../core/format";
import { type Loaded, useAction, useFetch, useInterval } from "../../core/hooks";
import type { NotifyUrl, NotifyUrls } from "../../shapes";
import { Button, Form, Problem } from "../../ui/controls";
import { Ask, showDialog } from "../../ui/dialog";
import { Await, Badge, Card, Empty } from "../../ui/layout";
import { Ago, External } from "../../ui/text";
import { toast } from "../../ui/toasts";

const REFRESH_MS = 5000;

/** The page never holds a saved URL, so it adds and removes them one by one, and no mask can be saved. */
export function Notices() {
  const listed = useFetch<NotifyUrls>("/api/notify");
  useInterval(listed.reload, REFRESH_MS);
  const sendTest = async () => {
    const { urls } = await post<NotifyUrls>("/api/notify/test");
    await listed.reload();
    const failed = urls.filter((url) => url.problem).length;
    if (failed) toast(`${plural(failed, "URL")} did not take the test notice`, true);
    else toast("Sent a test notice");
  };
  const test = (
    <Button icon={Send} disabled={!listed.data?.urls.length} onClick={sendTest}>
      Send a test
    </Button>
  );
  const show = ({ urls }: NotifyUrls) =>
    urls.length ? (
      urls.map((url) => <UrlRow key={url.id} url={url} reload={listed.reload} />)
    ) : (
      <Empty icon={Bell} title="No notices yet">
        <p>Be told when a run needs a person, a pull request is ready, or the queue is held.</p>
      </Empty>
    );
  return (
    <Card title="Where notices go" aside={test}>
      <Await what={listed}>{show}</Await>
      <AddUrl listed={listed} />
    </Card>
  );
}

function UrlRow({ url, reload }: { url: NotifyUrl; reload: () => unknown }) {
  const confirmRemove = () =>
    showDialog(
      <Ask
        title={`Remove ${url.name}?`}
        verb="Remove"
        isDangerous
        onConfirm={() => call("DELETE", path`/api/notify/urls/${url.id}`).then(reload)}
      />,
    );
  const lastSent = url.lastSentAt ? (
    <>
      Last sent <Ago at={url.lastSentAt} />.
    </>
  ) : (
    "Nothing sent since the host started."
  );
  return (
    <div class="item">
      <div class="grow">
        {url.name} {url.problem && <Badge tone="bad">Failing</Badge>}
        <p class="muted small">
          {url.problem ?? lastSent} {url.waiting > 0 && `${plural(url.waiting, "notice")} waiting.`}
        </p>
      </div>
      <Button kind="quiet" icon={X} label={`Remove ${url.name}`} onClick={confirmRemove} />
    </div>
  );
}

function AddUrl({ listed }: { listed: Loaded<NotifyUrls> }) {
  const [url, setUrl] = useState("");
  const { busy, error, run, forget } = useAction();
  const wasAdded = async () => (await get<NotifyUrls>("/api/notify")).urls.length > (listed.data?.urls.length ?? 0);
  const add = async () => {
    await post("/api/notify/urls", { url }).catch(unlessDone(wasAdded));
    setUrl("");
    await listed.reload();
  };
  return (
    <Form class="field" label="Add a URL" onSubmit={() => run(add)}>
      <div>
        <label for="notify.urls">New URL</label>
        <p class="muted small">
          A Slack, Teams or Discord webhook's address, or any Apprise URL. It is never shown again.
        </p>
        <p class="small">
          <External href="https://appriseit.com/services/">Each service's URL</External>
        </p>
      </div>
      <div class="control">
        <input
          id="notify.urls"
          type="password"
          autocomplete="off"
          required
          aria-invalid={!!error}
          aria-describedby={error && "notify.urls-error"}
          value={url}
          onInput={(event) => {
            setUrl(event.currentTarget.value);
            forget();
          }}
        />
        <Problem id="notify.urls-error" text={error?.replace("notify.urls: ", "")} />
        <div>
          <Button icon={Plus} busy={busy}>
            Add
          </Button>
        </div>
      </div>
    </Form>
  );
}
