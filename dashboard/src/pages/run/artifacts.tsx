// An artifact is the agent's work, so it never becomes a page: it is shown as a picture, a video or text.
import { ChevronRight, Download, Paperclip } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { path, request } from "../../core/api";
import { bytes } from "../../core/format";
import { useFetch } from "../../core/hooks";
import { query } from "../../core/router";
import type { ArtifactRef, Run } from "../../shapes";
import { Button } from "../../ui/controls";
import { Await, Empty, Scroller } from "../../ui/layout";
import { Markdown } from "../../ui/markdown";
import { Output } from "../../ui/text";

const IMAGE = /\.(png|jpe?g|webp|gif|svg)$/i;
const VIDEO = /\.(webm|mp4|mov)$/i;
const TEXT = /\.(md|txt|log|json|html?|xml|csv|ya?ml|toml|diff|patch|cast|js|css|py|sh)$/i;
const MAX_MARKDOWN_CHARS = 200_000;
const OPEN_AT_FIRST = 8;

const addressOf = (run: Run, name: string) => path`/api/runs/${run.id}/artifacts/${name}`;
const versionOf = (run: Run) => [run.result?.commit, run.proof?.commit, run.attempts.length].join();
const readText = async (address: string) => (await request("GET", address)).text();

/** A blob's address has the dashboard's origin, so the blob gets a type that no browser would run. */
async function readBlob(address: string): Promise<string> {
  const content = await (await request("GET", address)).blob();
  return URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
}

/** An SVG needs its true type. As a data address it has no origin, even if opened in a tab of its own. */
async function readMedia(address: string): Promise<string> {
  if (!/\.svg$/i.test(address)) return readBlob(address);
  return `data:image/svg+xml,${encodeURIComponent(await readText(address))}`;
}

async function download(run: Run, name: string) {
  const href = await readBlob(addressOf(run, name));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export const useArtifactText = (run: Run, name: string) => useFetch(addressOf(run, name), versionOf(run), readText);

export function Artifacts({ run, artifacts }: { run: Run; artifacts: ArtifactRef[] }) {
  if (!artifacts.length) {
    return (
      <Empty icon={Paperclip} title="No artifacts">
        <p>Screenshots, recordings and the logs of checks appear here.</p>
      </Empty>
    );
  }
  const media = artifacts.filter(({ name }) => IMAGE.test(name) || VIDEO.test(name));
  const asked = artifacts.filter(({ name }) => name === query.value.get("open"));
  return (
    <Scroller key={asked[0]?.name} label="Artifacts" kind="pane stack">
      {[...new Set([...asked, ...media, ...artifacts])].map((artifact, at) => (
        <Artifact
          key={artifact.name}
          run={run}
          artifact={artifact}
          startsOpen={at < Math.min(asked.length + media.length, OPEN_AT_FIRST)}
        />
      ))}
    </Scroller>
  );
}

function Artifact({ run, artifact, startsOpen }: { run: Run; artifact: ArtifactRef; startsOpen: boolean }) {
  const [{ name, size }, [isOpen, setOpen]] = [artifact, useState(startsOpen)];
  const Preview = IMAGE.test(name) || VIDEO.test(name) ? Media : TEXT.test(name) && Text;
  return (
    <div class="artifact">
      <details class="card file" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          <ChevronRight class="twist" />
          <span class="mono grow">{name}</span>
          <span class="muted figure">{bytes(size)}</span>
        </summary>
        {isOpen &&
          (Preview ? <Preview run={run} name={name} /> : <p class="muted padded">Download it to look inside.</p>)}
      </details>
      <Button kind="quiet" icon={Download} label={`Download ${name}`} onClick={() => download(run, name)} />
    </div>
  );
}

function Media({ run, name }: { run: Run; name: string }) {
  const media = useFetch(addressOf(run, name), versionOf(run), readMedia);
  useEffect(() => () => URL.revokeObjectURL(media.data ?? ""), [media.data]);
  // biome-ignore lint/a11y/useMediaCaption: a recording of a screen comes with none
  const show = (src: string) => (VIDEO.test(name) ? <video src={src} controls /> : <img src={src} alt={name} />);
  return (
    <div class="media">
      <Await what={media}>{show}</Await>
    </div>
  );
}

function Text({ run, name }: { run: Run; name: string }) {
  const isMarkdown = (text: string) => name.endsWith(".md") && text.length < MAX_MARKDOWN_CHARS;
  const show = (text: string) => (isMarkdown(text) ? <Markdown text={text} /> : <Output text={text} lines={200} />);
  return <Await what={useArtifactText(run, name)}>{show}</Await>;
}
